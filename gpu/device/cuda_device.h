#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "engine/device/device.h"
#include "gpu/device/card.h"

namespace stampede::engine::gpu {

// UNAVAILABLE if the machine has no NVIDIA driver or no GPU. Any other error means that there is
// one, and that it cannot be used.
absl::StatusOr<int> CountCudaDevices();

struct CudaDevice {
  std::unique_ptr<Device> device;
  Card card;
};

absl::StatusOr<CudaDevice> OpenCudaDevice(int ordinal);

}  // namespace stampede::engine::gpu
