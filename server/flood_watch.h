#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>

#include "batching/clock.h"
#include "batching/job.h"

namespace stampede {

// Notices a flood: batches being read, only to be refused, at more than kBytesPerSecond. It then
// guesses the size of those callers' next batches, so that they can be refused unread. Thread-safe.
class FloodWatch {
 public:
  static constexpr int64_t kBytesPerSecond = 32 << 20;
  // How far the refused bytes may run ahead of that rate.
  static constexpr int64_t kBurstBytes = 16 << 20;
  // How long a refused batch stands for its caller's next ones, and the most that a flood outlasts
  // its last refusal.
  static constexpr std::chrono::seconds kMemory{1};

  struct Forecast {
    int items = 0;           // In each of the caller's batches.
    int batches_coming = 0;  // Those with a live Arrival.
  };

  // Counts a batch from its headers until it is queued or refused.
  class Arrival {
   public:
    Arrival(FloodWatch& watch, CallerId caller) : watch_(watch), caller_(caller) {
      watch_.AddComing(caller_, 1);
    }
    Arrival(const Arrival&) = delete;
    Arrival& operator=(const Arrival&) = delete;
    ~Arrival() { watch_.AddComing(caller_, -1); }

   private:
    FloodWatch& watch_;
    const CallerId caller_;
  };

  // `clock` outlives it.
  explicit FloodWatch(const Clock& clock) : clock_(clock) {}

  // For a batch that was read and then found no room.
  void RecordRefusal(CallerId caller, int items, size_t bytes);
  // Nothing unless there is a flood, and `caller` has had a batch refused within kMemory.
  std::optional<Forecast> ForecastOf(CallerId caller) const;

 private:
  // Callers are hashed to a fixed number of these. The last refusal says whose it was, so a caller
  // never answers for another's.
  struct Account {
    int batches_coming = 0;
    CallerId refused_caller = 0;
    int refused_items = 0;
    Time forgotten_at = Time::min();
  };
  static constexpr size_t kAccounts = 1024;
  static size_t AccountOf(CallerId caller);

  void AddComing(CallerId caller, int batches);

  const Clock& clock_;
  mutable std::mutex mutex_;
  Time paid_off_at_ = Time::min();  // When the rate will have caught up with the refused bytes.
  std::array<Account, kAccounts> accounts_;
};

}  // namespace stampede
