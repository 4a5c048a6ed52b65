#pragma once

#include <chrono>

namespace stampede {

using Time = std::chrono::steady_clock::time_point;
using Duration = std::chrono::steady_clock::duration;

// Monotonic time, which tests replace. Thread-safe.
class Clock {
 public:
  virtual ~Clock() = default;
  virtual Time Now() const { return std::chrono::steady_clock::now(); }
};

}  // namespace stampede
