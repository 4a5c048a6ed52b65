#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <limits>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/clock.h"
#include "batching/job.h"
#include "rsa/size_class.h"

namespace stampede {

struct BatchLimits {
  std::array<int, kSizeClasses> batch_size = {};  // Positive for each class that is pushed.
  Duration max_delay = {};
  // The bound on the load, to which each waiting block adds its class's `cost`.
  int max_queued = 0;
  std::array<int, kSizeClasses> cost = {1, 1, 1, 1};
};

// Why a batch left the queue.
enum class Departure : uint8_t {
  kFull,       // It reached `batch_size`.
  kDelay,      // Its oldest job had waited `max_delay`.
  kImmediate,  // An engine was free, and there was no reason to wait.
};
inline constexpr int kDepartures = 3;

struct Batch {
  SizeClass size_class = {};
  Departure departure = {};
  Duration waited = {};  // By the oldest job in it.
  int size = 0;          // The blocks in `slices`. 0 if all that was ready was dropped.
  std::vector<Slice> slices;
  // Taken from the queue on the way, and not to be run.
  std::vector<Slice> expired, cancelled;
};

// Groups blocks into batches of one size class. Callers take turns, and each caller's blocks leave
// oldest first. Owns no thread and never blocks. Thread-compatible: its owner serializes the calls.
class BatchQueue {
 public:
  // `clock` outlives the queue.
  BatchQueue(BatchLimits limits, const Clock& clock);

  const BatchLimits& limits() const { return limits_; }
  // In blocks.
  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  bool has_full_batch() const { return NextReadyTime() == Time::min(); }
  // The caller's load, over all classes.
  int64_t BacklogOf(CallerId caller) const;

  // Whether `caller` may add `load`. It may if the queue is empty or stays within `max_queued`.
  // Past that there is a reserve of the same size, for callers who stay within their share of it.
  bool HasRoom(CallerId caller, int64_t load) const;
  int64_t LoadOf(SizeClass size_class, int64_t blocks) const {
    return blocks * limits_.cost[static_cast<int>(size_class)];
  }
  // Does not ask HasRoom, so that work that was admitted once can come back.
  void Push(SizeClass size_class, Slice slice);

  // When PopReady will next give a batch if nothing is pushed; Time::min() if one is full, and
  // Time::max() if the queue is empty.
  Time NextReadyTime() const;
  // Returns up to `max_size` blocks of a class that has a full batch or whose oldest job has waited
  // `max_delay`, or with `at_once` of any class. Classes that are ready take turns.
  std::optional<Batch> PopReady(int max_size = std::numeric_limits<int>::max(),
                                bool at_once = false);

  // From now on batches leave without waiting.
  void StopDelaying() { limits_.max_delay = {}; }
  std::vector<Slice> TakeAll();

 private:
  struct Entry {
    Slice slice;
    Time arrival;
  };
  struct Backlog {
    std::deque<Entry> entries;
    int64_t load = 0;
  };
  // What waits in one size class. A caller is in both containers or in neither.
  struct Lane {
    absl::flat_hash_map<CallerId, Backlog> by_caller;
    std::deque<CallerId> turns;
    int size = 0;
    Time oldest;  // The earliest arrival, if size > 0.
  };

  Time ReadyTime(int lane_index) const;
  void Fill(Lane& lane, int max_size, Time now, Batch& batch);
  // Moves up to `quota` live blocks, and the dead ones before them, to `batch`.
  void TakeTurn(CallerId caller, Backlog& backlog, int quota, Time now, Batch& batch);
  // `blocks` is negative for those that leave.
  void Account(SizeClass size_class, CallerId caller, Backlog& backlog, int blocks);

  BatchLimits limits_;
  const Clock& clock_;
  std::array<Lane, kSizeClasses> lanes_;
  int next_lane_ = 0;
  int size_ = 0;
  int64_t load_ = 0;
  // By how much single callers pass `max_queued`, so that one huge call leaves the reserve alone.
  int64_t excess_ = 0;
};

}  // namespace stampede
