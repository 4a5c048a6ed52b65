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

// Guesses the size of a flooding caller's next batches, so that they can be refused unread. Where
// the engines set the pace, a flood shows as batches being read, only to be refused, at more than
// kBytesPerSecond. Where the host does, the queue stays short, and it shows as a backlog of batches
// that wait to be read. Thread-safe.
class FloodWatch {
 public:
  static constexpr int64_t kBytesPerSecond = 32 << 20;
  // How far the refused bytes may run ahead of that rate.
  static constexpr int64_t kBurstBytes = 16 << 20;
  // How long a refused batch stands for its caller's next ones, and the most that a flood outlasts
  // its last refusal.
  static constexpr std::chrono::seconds kMemory{1};
  // So many arriving batches of one caller are a backlog, and as many make a sample of its sizes.
  static constexpr int kBacklogBatches = 16;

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

  bool HasBacklog(CallerId caller) const;
  // For a batch that was read while its caller had a backlog.
  void RecordBacklogged(CallerId caller, int items);
  // From the mean size in the last sample. Nothing unless `caller` has a backlog, and completed a
  // sample within kMemory.
  std::optional<Forecast> BacklogForecastOf(CallerId caller) const;

 private:
  // The live Arrivals that began in one period of kMemory.
  struct Cohort {
    int64_t period = 0;
    int batches = 0;
  };
  // The likely size of one caller's batches.
  struct Guess {
    bool HoldsFor(CallerId asker, Time now) const { return asker == caller && now < forgotten_at; }

    CallerId caller = 0;
    int items = 0;
    Time forgotten_at = Time::min();
  };
  struct Sample {
    CallerId caller = 0;
    int batches = 0;
    int items = 0;
  };
  // Callers are hashed to a fixed number of these. Those who share one share its arrivals.
  struct Account {
    int ArrivingAt(Time now) const;
    Forecast ForecastFrom(const Guess& guess, Time now) const;

    std::array<Cohort, 2> arriving;  // Of even and odd periods.
    Guess refused, backlogged;
    Sample unfinished;
  };
  static constexpr size_t kAccounts = 1024;
  static size_t AccountOf(CallerId caller);

  // With `mutex_` held.
  Cohort& CohortOf(CallerId caller, int64_t period);

  const Clock& clock_;
  mutable std::mutex mutex_;
  Time paid_off_at_ = Time::min();  // When the rate will have caught up with the refused bytes.
  std::array<Account, kAccounts> accounts_;
};

}  // namespace stampede
