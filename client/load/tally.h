#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <map>
#include <string>

#include "absl/status/status.h"
#include "client/load/latency_histogram.h"

namespace stampede {

using LoadClock = std::chrono::steady_clock;

// The measured part of a run, which follows the warm-up.
struct Window {
  bool Contains(LoadClock::time_point time) const { return begin <= time && time < end; }

  LoadClock::time_point begin, end;
};

struct Failure {
  absl::StatusCode code;
  std::string reason;  // The server's, if it gave one.

  auto operator<=>(const Failure&) const = default;
};

// What became of a run's items. Each thread keeps its own. Thread-compatible.
//
// The rate takes replies that arrive in the window. Latency takes calls that start in it, and
// failures whatever ends after the warm-up, however late: a stall at the end cannot hide.
struct LoadTally {
  // `start` is the scheduled start, where the call had one.
  void AddSuccesses(const Window& window, LoadClock::time_point start, LoadClock::time_point finish,
                    int items);
  void AddFailures(const Window& window, LoadClock::time_point finish, const Failure& failure,
                   int items);
  // For a call that failed whole, beside AddFailures.
  void TimeFailedCall(const Window& window, LoadClock::time_point start,
                      LoadClock::time_point finish);
  void Merge(const LoadTally& other);

  int64_t failed() const;

  int64_t succeeded = 0;
  std::map<Failure, int64_t> failures;
  int64_t unsent = 0;        // Items that a fixed rate called for in the window, and never left.
  LatencyHistogram latency;  // Of calls with a successful item: refusals would flatter it.
  LatencyHistogram failure_latency;
};

}  // namespace stampede
