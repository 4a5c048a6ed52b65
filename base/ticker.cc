#include "base/ticker.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace stampede {

Ticker::Ticker(Duration period, Task task)
    : thread_([this, period, task = std::move(task)](const std::stop_token& stop) {
        for (auto due = std::chrono::steady_clock::now() + period;;) {
          std::unique_lock lock(mutex_);
          const bool kicked = woken_.wait_until(lock, stop, due, [this] { return kicked_; });
          if (stop.stop_requested()) return;
          kicked_ = false;
          lock.unlock();
          const auto start = std::chrono::steady_clock::now();
          task(kicked);
          due = std::max(start + period, std::chrono::steady_clock::now() + period / 2);
        }
      }) {}

void Ticker::Kick() {
  const std::lock_guard lock(mutex_);
  kicked_ = true;
  woken_.notify_one();
}

}  // namespace stampede
