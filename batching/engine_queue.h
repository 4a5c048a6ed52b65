#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>

#include "base/clock.h"
#include "batching/batch_queue.h"

namespace stampede {

// A BatchQueue with the threads of one kind of engine waiting at it. One thread keeps the time of
// the next batch while the others sleep, so a batch wakes one thread and not all. A thread takes
// work only when it is free to run it, so batches grow while the engines are busy.
//
// Every call holds one mutex, which the owner supplies.
class EngineQueue {
 public:
  struct Options {
    int threads = 0;
    // What waits is divided among the idle threads. That suits a CPU, where a batch's time grows
    // with its size, but not a GPU, where a small batch takes as long as a full one.
    bool spread = false;
    // While nothing runs, a batch leaves without its delay.
    bool eager = false;
  };

  EngineQueue(BatchLimits limits, Options options, const Clock& clock);

  BatchQueue& queue() { return queue_; }
  const BatchQueue& queue() const { return queue_; }
  int threads() const { return options_.threads; }
  // Less any thread that TakeAtOnce added, so it may be negative.
  int idle_threads() const { return options_.threads - running_; }
  // Whether nothing waits and nothing runs.
  bool idle() const { return queue_.empty() && running_ == 0; }

  // Call after changing queue().
  void Wake();

  // Blocks until a batch is ready, and counts the thread as running until it calls Done. Gives
  // nullopt after Close.
  std::optional<Batch> Take(std::unique_lock<std::mutex>& lock);
  // The same for a thread that is not the engine's, from a queue that is not empty.
  Batch TakeAtOnce() {
    ++running_;
    return queue_.PopReady(queue_.size(), /*at_once=*/true).value();
  }
  void Done() { --running_; }

  void Close();

 private:
  BatchQueue queue_;
  const Options options_;
  const Clock& clock_;

  int running_ = 0;
  int sleeping_ = 0;
  int waking_ = 0;  // Sleepers that have been notified and have yet to take the mutex.
  std::condition_variable work_;
  std::optional<Time> alarm_time_;  // Set while a thread keeps the time.
  std::condition_variable alarm_;
  bool closed_ = false;
};

}  // namespace stampede
