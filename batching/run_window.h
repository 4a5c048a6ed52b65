#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

#include "engine/engine.h"

namespace stampede {

// Keeps a backlog out of an engine, where nothing can pass it, and in the queue, where callers take
// turns. Every call holds one mutex, which the owner supplies.
class RunWindow {
 public:
  void AwaitRoom(std::unique_lock<std::mutex>& lock) {
    freed_.wait(lock, [this] { return used_ < kWhole; });
  }

  void Enter(const EngineCapacity& capacity, int blocks) { used_ += ShareOf(capacity, blocks); }
  void Leave(const EngineCapacity& capacity, int blocks) {
    used_ -= ShareOf(capacity, blocks);
    freed_.notify_all();
  }

 private:
  static constexpr int64_t kWhole = int64_t{1} << 30;

  static int64_t ShareOf(const EngineCapacity& capacity, int blocks) {
    return capacity.window == 0 ? 0 : (blocks * kWhole + capacity.window - 1) / capacity.window;
  }

  int64_t used_ = 0;
  std::condition_variable freed_;
};

}  // namespace stampede
