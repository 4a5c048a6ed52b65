#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <thread>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace stampede::engine::gpu {

using Lateness = std::chrono::steady_clock::duration;

// Asks `outcome` until it has one, or the device has stalled. A callback would never run after a
// context error, and a blocking wait has no limit. `pause` gives the least time between two
// questions, and with zero the thread does not sleep.
inline absl::Status PollDevice(absl::FunctionRef<std::optional<absl::Status>()> outcome,
                               absl::FunctionRef<Lateness(Lateness)> pause, Lateness stall_limit) {
  const auto start = std::chrono::steady_clock::now();
  while (true) {
    if (std::optional<absl::Status> status = outcome()) return *status;
    const Lateness late = std::chrono::steady_clock::now() - start;
    if (late > stall_limit) return absl::DeadlineExceededError("the GPU has stalled");
    if (const Lateness least = pause(late); least == Lateness::zero()) {
      std::this_thread::yield();
    } else {
      // A batch that is late has others queued behind it, so a little more delay leaves no gap on
      // the device, while each poll costs the host a wake-up.
      std::this_thread::sleep_for(std::max(least, late / 5));
    }
  }
}

}  // namespace stampede::engine::gpu
