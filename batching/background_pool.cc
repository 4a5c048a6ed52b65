#include "batching/background_pool.h"

#include <unistd.h>

#include <tuple>
#include <utility>

namespace stampede {
namespace {

// Gets a tenth of a core that another thread wants. Less would stall whoever waits for a lock that
// a step holds.
constexpr int kNiceness = 10;

}  // namespace

BackgroundPool::BackgroundPool(int threads) {
  for (int i = 0; i < threads; ++i) threads_.emplace_back([this] { Work(); });
}

BackgroundPool::~BackgroundPool() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  posted_.notify_all();
}

void BackgroundPool::Post(CallerId caller, Task task) {
  const std::lock_guard lock(mutex_);
  TasksOf(caller).push_back(std::move(task));
  ++unfinished_;
  posted_.notify_one();
}

bool BackgroundPool::Drain(Time end) {
  std::unique_lock lock(mutex_);
  out_of_time_ = !went_idle_.wait_until(lock, end, [this] { return unfinished_ == 0; });
  return !out_of_time_;
}

std::deque<BackgroundPool::Task>& BackgroundPool::TasksOf(CallerId caller) {
  std::deque<Task>& tasks = tasks_[caller];
  if (tasks.empty()) turns_.push_back(caller);
  return tasks;
}

void BackgroundPool::Work() {
  std::ignore = nice(kNiceness);  // On Linux it is a thread's own.
  std::unique_lock lock(mutex_);
  while (true) {
    posted_.wait(lock, [this] { return closed_ || !turns_.empty(); });
    if (turns_.empty()) return;
    const CallerId caller = turns_.front();
    turns_.pop_front();
    std::deque<Task>& tasks = tasks_[caller];
    Task task = std::move(tasks.front());
    tasks.pop_front();
    if (tasks.empty()) {
      tasks_.erase(caller);
    } else {
      turns_.push_back(caller);
    }
    lock.unlock();
    const bool more = task();
    lock.lock();
    if (more) {
      TasksOf(caller).push_front(std::move(task));
    } else if (--unfinished_ == 0) {
      went_idle_.notify_all();
    }
  }
}

}  // namespace stampede
