#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <limits>
#include <optional>
#include <queue>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/clock.h"
#include "batching/job.h"
#include "rsa/size_class.h"

namespace stampede {

template <class T>
constexpr std::array<T, kSizeClasses> ForEachClass(T value) {
  std::array<T, kSizeClasses> values = {};
  values.fill(value);
  return values;
}

struct BatchLimits {
  std::array<int, kSizeClasses> batch_size = {};  // Positive for each class that is pushed.
  Duration max_delay = {};
  // The queue is full at this load, to which each waiting block adds its class's `block_load`.
  int capacity = 0;
  std::array<int, kSizeClasses> block_load = ForEachClass(1);
  // The engines' time for a block, in any one unit.
  std::array<int64_t, kSizeClasses> block_time = ForEachClass<int64_t>(1);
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

// Groups blocks into batches of one size class, and gives the callers who are waiting equal parts
// of the engines' time. Owns no thread and never blocks. Thread-compatible: its owner serializes
// the calls.
//
// This is start-time fair queueing. A flow, which is one caller's blocks of one class, has a tag
// that grows by the time of each block that leaves. The lowest tag goes next, and a new flow starts
// at the tag that was last served, so nobody saves up credit while away.
class BatchQueue {
 public:
  // `clock` outlives the queue.
  BatchQueue(BatchLimits limits, const Clock& clock);

  const BatchLimits& limits() const { return limits_; }
  // In blocks.
  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  bool has_full_batch() const { return NextReadyTime() == Time::min(); }
  // These two may be read without the owner's lock.
  int64_t load() const { return load_.load(std::memory_order_relaxed); }
  bool full() const { return load() >= limits_.capacity; }

  bool IsWaiting(CallerId caller) const { return backlogs_.contains(caller); }
  // Whether the caller's load is within its share.
  bool HasRoom(CallerId caller) const;
  // Takes any slice. What bounds the queue is that callers ask HasRoom before they read a request.
  void Push(SizeClass size_class, Slice slice);

  // When PopReady will next give a batch if nothing is pushed; Time::min() if one is full, and
  // Time::max() if the queue is empty.
  Time NextReadyTime() const;
  // Returns up to `max_size` blocks of a class that has a full batch or whose oldest job has waited
  // `max_delay`, or with `at_once` of any class.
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
  // Stays while it is empty but ahead, or a caller could shed its tag by sending a block at a time.
  struct Flow {
    std::deque<Entry> entries;  // Oldest first.
    int64_t tag = 0;
  };
  struct Turn {
    auto operator<=>(const Turn&) const = default;

    int64_t tag;
    uint64_t number;  // Equal tags go in the order in which they came.
    CallerId caller;
  };
  // What waits in one size class.
  struct Lane {
    absl::flat_hash_map<CallerId, Flow> flows;
    // One for each flow that is not empty.
    std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
    int size = 0;
    Time oldest;  // The earliest arrival, if size > 0.
  };
  // What a caller has waiting, over all classes.
  struct Backlog {
    int64_t load = 0;
    int flows = 0;
  };

  Time ReadyTime(int lane_index) const;
  void Fill(Lane& lane, int max_size, Time now, Batch& batch);
  // Moves up to `quota` live blocks, and the dead ones before them, to `batch`.
  void TakeTurn(CallerId caller, Flow& flow, int quota, Time now, Batch& batch);
  // `blocks` is negative for those that leave.
  void Account(SizeClass size_class, Backlog& backlog, int blocks);

  BatchLimits limits_;
  const Clock& clock_;
  std::array<Lane, kSizeClasses> lanes_;
  absl::flat_hash_map<CallerId, Backlog> backlogs_;
  int64_t served_tag_ = 0;
  uint64_t next_turn_ = 0;
  int size_ = 0;
  std::atomic<int64_t> load_ = 0;
};

}  // namespace stampede
