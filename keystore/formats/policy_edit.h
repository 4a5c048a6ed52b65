#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace stampede {

// A valid policy file that names no primary, with `primary` added and every other byte kept.
// INVALID_ARGUMENT if the result would not be valid, or would differ in another field.
absl::StatusOr<std::string> WithPrimary(std::string_view contents, uint32_t primary);

}  // namespace stampede
