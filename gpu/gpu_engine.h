#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/engine.h"
#include "gpu/kernels/registry.h"

namespace stampede::engine::gpu {

struct EngineOptions {
  std::string arithmetic;    // One of ArithmeticNames(), or empty for the device's fastest.
  std::vector<int> devices;  // CUDA ordinals, or empty for all that are visible.
};

// One engine for each device. UNAVAILABLE means that there is no GPU or no driver. Any other error
// means that there is a GPU, and that it cannot run the kernels.
absl::StatusOr<std::vector<std::unique_ptr<Engine>>> CreateEngines(const EngineOptions& options);

}  // namespace stampede::engine::gpu
