#pragma once

#include <chrono>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace stampede {

// As a number of attempts.
inline constexpr int kUntilTheDeadline = std::numeric_limits<int>::max();

// What one item has met so far.
struct Attempts {
  // What to report if the item ends with `error`. A timeout says less than what was being retried.
  absl::Status Verdict(const absl::Status& error) const {
    return absl::IsDeadlineExceeded(error) && !setback.ok() ? setback : error;
  }

  absl::Status setback;  // The last error that was no timeout.
  int failures = 0;      // Transient ones.
  int rejections = 0;    // Of those, the latest that were all HANDSHAKE_FAILED.
  int misses = 0;        // Answers from replicas that lacked its key or version.
  bool renewed = false;  // Its last attempt was the one retry under another identity.
  uint64_t lacking = 0;  // Those replicas, as RetryPolicy::NoteReplica's bits.
};

// Whether a replica that got its Secret at another time might succeed.
bool IsMiss(const absl::Status& error);

// Between an attempt that ended with `error` and the next: any wait that the server asked for, and
// from half of `backoff` to all of it, as `draw` goes from 0 to 1.
std::chrono::nanoseconds Pause(const absl::Status& error, std::chrono::nanoseconds backoff,
                               double draw);

// Decides which errors are tried again, and when. Thread-compatible.
class RetryPolicy {
 public:
  using Clock = std::chrono::steady_clock;

  // An item ends at its `max_failures`th failure.
  explicit RetryPolicy(int max_failures) : max_failures_(max_failures) {}

  // Records that `peer` answered a call, and returns the bit that stands for it.
  uint64_t NoteReplica(const std::string& peer, Clock::time_point now);

  // Counts `error`, which came from `replica`. Returns the longest wait before the next attempt,
  // for Pause to shorten, or nullopt if the error is final. A miss is final once every replica
  // that answered in the last half minute has had one. `renewed` is Replicas::Ending's.
  std::optional<Clock::duration> Backoff(const absl::Status& error, uint64_t replica,
                                         Attempts& attempts, bool renewed = false) const;

 private:
  struct Replica {
    std::string peer;
    Clock::time_point seen;
  };

  int max_failures_;
  std::vector<Replica> replicas_;  // At most 64.
  uint64_t recent_ = 0;
};

}  // namespace stampede
