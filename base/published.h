#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>

namespace stampede {

// A shared pointer that every call reads and a reload rarely replaces. Threads read separate
// copies, each with a count of its own, since one count would bounce between all the cores.
// Thread-safe, with one writer at a time.
template <class T>
class Published {
 public:
  // Null before the first Set.
  std::shared_ptr<const T> Get() const {
    const Copy& copy = copies_[CopyOfThisThread()];
    const std::lock_guard lock(copy.mutex);
    return copy.pointer;
  }

  // Once this returns, every Get gives `value`.
  void Set(const std::shared_ptr<const T>& value) {
    for (Copy& copy : copies_) {
      std::shared_ptr<const T> pointer(std::make_shared<Owner>(value), value.get());
      const std::lock_guard lock(copy.mutex);
      copy.pointer.swap(pointer);  // The old one is let go of after the lock.
    }
  }

 private:
  static constexpr size_t kCopies = 16, kCacheLine = 64;

  struct alignas(kCacheLine) Owner {
    std::shared_ptr<const T> value;
  };
  struct alignas(kCacheLine) Copy {
    mutable std::mutex mutex;
    std::shared_ptr<const T> pointer;
  };

  static size_t CopyOfThisThread() {
    static std::atomic<size_t> threads = 0;
    thread_local const size_t index = threads++ % kCopies;
    return index;
  }

  std::array<Copy, kCopies> copies_;
};

}  // namespace stampede
