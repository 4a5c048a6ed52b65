#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "batching/job.h"

namespace stampede {

// Threads that give way to all others, for work that must not crowd out the engines'. Callers take
// turns, a step at a time, and each one's tasks go oldest first. Thread-safe.
class BackgroundPool {
 public:
  // Takes one short step, and says whether another is to follow.
  using Task = absl::AnyInvocable<bool()>;

  explicit BackgroundPool(int threads);
  // Finishes every task.
  ~BackgroundPool();

  void Post(CallerId caller, Task task);

  // Waits until there is no task. If that takes until `end`, tasks are `out_of_time` from then on.
  bool Drain(Time end);
  bool out_of_time() const { return out_of_time_; }

 private:
  void Work();
  // With `mutex_` held. Gives the caller a turn, if it has none.
  std::deque<Task>& TasksOf(CallerId caller);

  std::mutex mutex_;
  std::condition_variable posted_, went_idle_;
  absl::flat_hash_map<CallerId, std::deque<Task>> tasks_;  // None is empty.
  std::deque<CallerId> turns_;                             // The same callers.
  int unfinished_ = 0;
  bool closed_ = false;
  std::atomic<bool> out_of_time_ = false;
  std::vector<std::jthread> threads_;  // Last, so that they end first.
};

}  // namespace stampede
