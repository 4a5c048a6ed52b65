#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "absl/status/status.h"
#include "engine/device/device.h"

namespace stampede::engine::gpu {

// Faults to inject between the engine and its device. A test may change them between calls.
struct Tampering {
  using Edit = std::function<void(std::span<uint8_t>)>;

  Edit upload;                                     // Changes what arrives on the device.
  Edit partials;                                   // Changes the results between the two kernels.
  Edit download;                                   // Changes what arrives on the host.
  std::function<void(BatchArguments&)> arguments;  // Changes what the second kernel is told.
  bool skip_upload = false, skip_power = false, skip_finish = false, skip_download = false;
  bool skip_wipes = false;  // Uploads of nothing but zeros.
  absl::Status wait;        // What Wait reports.
  size_t partial_bytes = 0;
};

// `tampering` outlives the result.
std::unique_ptr<Device> Tamper(std::unique_ptr<Device> device, const Tampering& tampering);

}  // namespace stampede::engine::gpu
