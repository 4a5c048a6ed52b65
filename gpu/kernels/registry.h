// The arithmetics that are compiled for NVIDIA GPUs.
#pragma once

#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/device/arithmetic.h"
#include "gpu/device/card.h"

namespace stampede::engine::gpu {

// The values of --arithmetic.
std::span<const std::string_view> ArithmeticNames();

// The form of `name` that suits a card; an empty name means the fastest arithmetic.
// INVALID_ARGUMENT for an unknown name, and FAILED_PRECONDITION for a card that is too old. Both
// list what the card can run.
absl::StatusOr<Arithmetic> ChooseArithmetic(std::string_view name, Card card);

}  // namespace stampede::engine::gpu
