#include "batching/engine_queue.h"

#include <algorithm>

namespace stampede {

EngineQueue::EngineQueue(BatchLimits limits, Options options, const Clock& clock)
    : queue_(limits, clock), options_(options), clock_(clock) {}

void EngineQueue::Wake() {
  if (queue_.empty()) return;
  if (alarm_time_) {
    if (queue_.NextReadyTime() < *alarm_time_) alarm_.notify_one();
    return;
  }
  for (const int wanted = std::min(options_.spread ? queue_.size() : 1, sleeping_);
       waking_ < wanted;) {
    ++waking_;
    work_.notify_one();
  }
}

std::optional<Batch> EngineQueue::Take(std::unique_lock<std::mutex>& lock) {
  while (!closed_) {
    const int takers = options_.spread ? std::max(1, idle_threads()) : 1;
    const int share = (queue_.size() + takers - 1) / takers;
    if (std::optional<Batch> batch = queue_.PopReady(share, options_.eager && running_ == 0)) {
      ++running_;
      Wake();  // Someone else sees to what is left.
      return batch;
    }
    if (queue_.empty() || alarm_time_) {
      ++sleeping_;
      work_.wait(lock);
      --sleeping_;
      waking_ = std::max(0, waking_ - 1);
    } else {
      alarm_time_ = queue_.NextReadyTime();
      alarm_.wait_for(lock, *alarm_time_ - clock_.Now());
      alarm_time_.reset();
    }
  }
  return std::nullopt;
}

void EngineQueue::Close() {
  closed_ = true;
  work_.notify_all();
  alarm_.notify_all();
}

}  // namespace stampede
