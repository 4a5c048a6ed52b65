#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "base/clock.h"
#include "batching/job.h"

namespace stampede {

// Guesses the size of a flooding caller's next batches, so that they can be refused unread. Where
// the engines set the pace, a flood shows as batches being read, only to be refused, at more than
// kBytesPerSecond. Where the host does, the queue stays short, and it shows as a pile-up of batches
// that wait to be read. Thread-safe.
class FloodWatch {
 public:
  static constexpr int64_t kBytesPerSecond = 32 << 20;
  // How far the refused bytes may run ahead of that rate.
  static constexpr int64_t kBurstBytes = 16 << 20;
  // How long a guess stands for its caller's next batches, and the most that a flood outlasts its
  // last refusal.
  static constexpr std::chrono::seconds kMemory{1};
  // So many arriving batches of one caller are a pile-up, and as many make a sample of its sizes.
  static constexpr int kPileUpBatches = 16;

  struct Forecast {
    int items = 0;  // In the caller's next batch.
    // Also for its batches that are arriving, or any room would draw in all that come during a
    // round trip.
    int64_t room_needed = 0;
  };

  // Counts a batch from its headers until it is queued or refused. One that stalls stops counting
  // after one to two times kMemory.
  class Arrival {
   public:
    Arrival(FloodWatch& watch, CallerId caller);
    Arrival(const Arrival&) = delete;
    Arrival& operator=(const Arrival&) = delete;
    ~Arrival();

   private:
    FloodWatch& watch_;
    const CallerId caller_;
    int64_t period_ = 0;
  };

  // `clock` outlives it.
  explicit FloodWatch(const Clock& clock) : clock_(clock) {}

  // For a batch that was read and then found no room.
  void RecordRefusal(CallerId caller, int items, size_t bytes);
  // Nothing unless there is a flood, and `caller` has had a batch refused within kMemory.
  std::optional<Forecast> ForecastOf(CallerId caller) const;

  bool HasPileUp(CallerId caller) const;
  // For a batch that was read while its caller had a pile-up.
  void RecordPiledUp(CallerId caller, int items);
  // From the smallest batch of the last sample, since this caller may never have been refused.
  // Nothing unless it has a pile-up, and completed a sample within kMemory.
  std::optional<Forecast> PileUpForecastOf(CallerId caller) const;

 private:
  // The likely size of a caller's batches.
  struct Guess {
    int items = 0;
    Time forgotten_at = Time::min();
  };
  // The live Arrivals that began in one period of kMemory.
  struct Cohort {
    int64_t period = 0;
    int batches = 0;
  };
  // One caller's Arrivals. It goes with the last of them.
  struct Line {
    int live = 0;                   // Stalled ones too.
    std::array<Cohort, 2> cohorts;  // Of even and odd periods.
    int sampled = 0, smallest = 0;  // Of the unfinished sample.
    Guess guess;
  };
  // Callers are hashed to a fixed number of these, where the last one refused displaces the rest.
  struct Account {
    CallerId caller = 0;
    Guess guess;
  };
  static constexpr size_t kAccounts = 1024;
  static size_t AccountOf(CallerId caller);

  // With `mutex_` held.
  int ArrivingOf(CallerId caller, Time now) const;
  std::optional<Forecast> Extrapolate(const Guess& guess, CallerId caller, Time now) const;

  const Clock& clock_;
  mutable std::mutex mutex_;
  Time paid_off_at_ = Time::min();  // When the rate will have caught up with the refused bytes.
  std::array<Account, kAccounts> refused_;
  absl::flat_hash_map<CallerId, Line> lines_;
};

}  // namespace stampede
