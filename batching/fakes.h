#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstring>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/log/check.h"
#include "base/clock.h"
#include "engine/engine.h"

namespace stampede {

class FakeClock final : public Clock {
 public:
  Time Now() const override { return now_; }
  void Advance(Duration duration) { now_ = Now() + duration; }

 private:
  std::atomic<Time> now_;
};

// Copies input to output, except where a test plants a fault or holds it up. Thread-safe.
class FakeEngine final : public Engine {
 public:
  struct Options {
    int concurrency = 1;
    int batch_size = 8;
    bool takes_larger_keys = true;
  };

  explicit FakeEngine(Options options)
      : options_(options), info_{"fake", "fake", "copy", options.concurrency} {}

  const EngineInfo& info() const override { return info_; }
  EngineCapacity capacity(SizeClass size_class) const override {
    if (size_class == SizeClass::kLarger && !options_.takes_larger_keys) return {};
    return {.batch_size = options_.batch_size,
            .operations_per_second = 400'000 >> static_cast<int>(size_class)};
  }

  absl::StatusOr<std::unique_ptr<ResidentKey>> Load(const PrivateKey& key) override {
    CHECK_GT(capacity(key.size_class()).batch_size, 0);
    auto resident = std::make_unique<Key>();
    resident->engine = this;
    resident->modulus.assign(key.public_key().modulus().begin(), key.public_key().modulus().end());
    resident->size_class = key.size_class();
    return resident;
  }

  absl::Status Run(std::span<Operation> batch) override {
    CHECK(!batch.empty() && std::ssize(batch) <= options_.batch_size);
    std::unique_lock lock(mutex_);
    batch_sizes_.push_back(batch.size());
    changed_.notify_all();
    changed_.wait(lock, [this] { return !held_; });
    if (!status_.ok()) return status_;
    for (Operation& operation : batch) {
      const auto& key = *static_cast<const Key*>(operation.key);
      CHECK(key.engine == this);
      CHECK(key.size_class == static_cast<const Key*>(batch[0].key)->size_class);
      const ByteView input(operation.input, key.modulus.size());
      CHECK(std::ranges::lexicographical_compare(input, key.modulus));
      ways_.push_back(operation.way);
      operation.verified = input.back() != faulty_last_byte_;
      if (operation.verified) std::memmove(operation.output, input.data(), input.size());
    }
    return absl::OkStatus();
  }

  // Between these, Run starts but does not end.
  void Hold() { Set(held_, true); }
  void Release() { Set(held_, false); }
  // Inputs that end in this byte fail their check.
  void FailChecksOf(int last_byte) { Set(faulty_last_byte_, last_byte); }
  void Lose() { Set(status_, absl::InternalError("fell off the bus")); }

  void AwaitBatches(size_t started) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return batch_sizes_.size() >= started; });
  }
  std::vector<int> batch_sizes() {
    const std::lock_guard lock(mutex_);
    return batch_sizes_;
  }
  std::vector<Way> ways() {
    const std::lock_guard lock(mutex_);
    return ways_;
  }

 private:
  struct Key : ResidentKey {
    const Engine* engine;
    Bytes modulus;
    SizeClass size_class;
  };

  template <class T>
  void Set(T& field, const T& value) {
    const std::lock_guard lock(mutex_);
    field = value;
    changed_.notify_all();
  }

  const Options options_;
  const EngineInfo info_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool held_ = false;
  int faulty_last_byte_ = -1;
  absl::Status status_;
  std::vector<int> batch_sizes_;
  std::vector<Way> ways_;  // Of every operation so far.
};

}  // namespace stampede
