#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "batching/job.h"

namespace stampede {

// Runs jobs' completions, which unpad, serialize and may write to a socket, so that the threads
// that feed the engines need not. Jobs of one block and larger ones take turns, so that on a host
// short of cores a single call does not wait behind all the finished batches. Thread-safe.
class CompletionPool {
 public:
  explicit CompletionPool(int threads);
  // Completes every job that was posted.
  ~CompletionPool();

  // Wakes one thread at most, which wakes the next if more is waiting than its own share.
  void Post(std::span<Job* const> jobs);

 private:
  void Work();
  // With `mutex_` held.
  bool empty() const { return singles_.empty() && batches_.empty(); }

  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<Job*> singles_, batches_;
  int singles_credit_ = 0;  // They may do as much work as the last share of batches.
  bool closed_ = false;
  std::vector<std::jthread> threads_;  // Last, so that they end first.
};

}  // namespace stampede
