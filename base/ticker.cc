#include "base/ticker.h"

#include <utility>

namespace stampede {

Ticker::Ticker(Duration pause, Task task)
    : thread_([this, pause, task = std::move(task)](const std::stop_token& stop) {
        while (true) {
          std::unique_lock lock(mutex_);
          const bool kicked = woken_.wait_for(lock, stop, pause, [this] { return kicked_; });
          if (stop.stop_requested()) return;
          kicked_ = false;
          lock.unlock();
          task(kicked);
        }
      }) {}

void Ticker::Kick() {
  const std::lock_guard lock(mutex_);
  kicked_ = true;
  woken_.notify_one();
}

}  // namespace stampede
