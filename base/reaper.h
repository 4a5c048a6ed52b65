#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace stampede {

// Destroys shared objects on a thread of its own, so that their last owner does not wait for it.
// Outlives the pointers that it makes. Thread-safe.
template <class T>
class Reaper {
 public:
  std::shared_ptr<T> Share(std::unique_ptr<T> object) {
    return {object.release(), [this](T* abandoned) {
              const std::lock_guard lock(mutex_);
              abandoned_.emplace_back(abandoned);
              woken_.notify_one();
            }};
  }

 private:
  void Work(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (woken_.wait(lock, stop, [this] { return !abandoned_.empty(); })) {
      auto objects = std::exchange(abandoned_, {});
      lock.unlock();
      objects.clear();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any woken_;
  std::vector<std::unique_ptr<T>> abandoned_;
  std::jthread thread_{[this](const std::stop_token& stop) { Work(stop); }};  // Last, to end first.
};

}  // namespace stampede
