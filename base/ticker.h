#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "base/clock.h"

namespace stampede {

// Runs a task on a thread of its own, once in each period, with at least half a period between two
// runs. Destruction waits for a run in progress. Thread-safe.
class Ticker {
 public:
  // `kicked` says whether Kick asked for this run.
  using Task = std::function<void(bool kicked)>;

  Ticker(Duration period, Task task);

  // Ends the current pause, or else skips the next.
  void Kick();

 private:
  std::mutex mutex_;
  std::condition_variable_any woken_;
  bool kicked_ = false;
  std::jthread thread_;  // Last, so that it ends first.
};

}  // namespace stampede
