#pragma once

#include <algorithm>
#include <cstdint>

#include "base/clock.h"
#include "engine/engine.h"

namespace stampede {

// How long an engine has worked, with each moment counted by the part of it that was in use.
// Thread-compatible.
class BusyTime {
 public:
  explicit BusyTime(int concurrency) : concurrency_(concurrency) {}

  // `blocks` is negative when their batch ends.
  void Add(const EngineCapacity& capacity, int blocks, Time now) {
    total_ = Until(now);
    since_ = now;
    in_use_ += capacity.at_once > 0 ? kWhole * blocks / capacity.at_once
                                    : kWhole * std::clamp(blocks, -1, 1) / concurrency_;
  }

  Duration Until(Time now) const {
    const double part = static_cast<double>(std::min(in_use_, kWhole)) / kWhole;
    return total_ + std::chrono::duration_cast<Duration>((now - since_) * part);
  }

 private:
  static constexpr int64_t kWhole = int64_t{1} << 30;

  int concurrency_;
  int64_t in_use_ = 0;
  Time since_;
  Duration total_ = {};
};

}  // namespace stampede
