#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "engine/device/arithmetic.h"
#include "engine/device/device.h"
#include "engine/engine.h"

namespace stampede::engine {

// A full batch takes a third of the device, and several run at once. Their ends are then staggered,
// so one batch's copies and brief second kernel overlap the others' exponentiations.
struct Pipelining {
  int batches_per_wave = 3;
  int batches_in_flight = 12;
};

// An engine that runs `arithmetic`'s kernels on `device`. Allocates every buffer now.
absl::StatusOr<std::unique_ptr<Engine>> CreateDeviceEngine(std::unique_ptr<Device> device,
                                                           Arithmetic arithmetic,
                                                           Pipelining pipelining = {});

}  // namespace stampede::engine
