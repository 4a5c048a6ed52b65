#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <future>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace stampede {

// Runs task(0) to task(count - 1) on up to `threads` threads. Stops early with an error.
inline absl::Status TryInParallel(size_t count, size_t threads,
                                  absl::FunctionRef<absl::Status(size_t)> task) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    absl::Status status;
    for (size_t index = 0; status.ok() && (index = next++) < count;) status = task(index);
    next = count;
    return status;
  };
  std::vector<std::future<absl::Status>> workers(std::min(count, threads));
  for (auto& worker : workers) worker = std::async(std::launch::async, work);
  absl::Status status;
  for (auto& worker : workers) status.Update(worker.get());
  return status;
}

// The same, for tasks that cannot fail.
inline void InParallel(size_t count, size_t threads, absl::FunctionRef<void(size_t)> task) {
  TryInParallel(count, threads, [&](size_t index) {
    task(index);
    return absl::OkStatus();
  }).IgnoreError();
}

}  // namespace stampede
