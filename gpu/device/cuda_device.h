#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "engine/device/device.h"

namespace stampede::engine::gpu {

// UNAVAILABLE if the machine has no NVIDIA driver or no GPU. Any other error means that there is
// one, and that it cannot be used.
absl::StatusOr<int> CountCudaDevices();

struct CudaDevice {
  std::unique_ptr<Device> device;
  int compute_capability;  // 90 for sm_90.
};

absl::StatusOr<CudaDevice> OpenCudaDevice(int ordinal);

}  // namespace stampede::engine::gpu
