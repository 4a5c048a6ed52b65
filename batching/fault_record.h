#pragma once

#include <chrono>
#include <deque>

#include "base/clock.h"

namespace stampede {

// An engine's recent batches that held a failed check. Thread-compatible.
class FaultRecord {
 public:
  static constexpr std::chrono::minutes kMemory{10};

  // Notes such a batch, and returns how many there have been within kMemory, this one included.
  int Add(Time now) {
    times_.push_back(now);
    while (now - times_.front() >= kMemory) times_.pop_front();
    return static_cast<int>(times_.size());
  }

 private:
  std::deque<Time> times_;
};

}  // namespace stampede
