#pragma once

#include <array>
#include <optional>

#include "absl/status/status.h"
#include "batching/engine_set.h"

namespace stampede {

inline constexpr int kStatusCodes = static_cast<int>(absl::StatusCode::kUnauthenticated) + 1;

// One call's items by engine and code, so that shared counters are touched per call, not per item.
struct Tally {
  static constexpr int kNoEngine = 2;  // After the EngineKinds.

  void Add(std::optional<EngineKind> engine, absl::StatusCode code, int count = 1) {
    items[engine ? static_cast<int>(*engine) : kNoEngine][static_cast<int>(code)] += count;
  }

  std::array<std::array<int, kStatusCodes>, kNoEngine + 1> items = {};
};

}  // namespace stampede
