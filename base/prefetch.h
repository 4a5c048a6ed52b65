#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/base/optimization.h"
#include "absl/base/prefetch.h"

// A block is padded on one core, computed for another and unpadded on a third, so each first touch
// of it misses the cache. A loop over blocks asks for them this many items early.
namespace stampede {

inline constexpr size_t kPrefetchDistance = 4;

inline void PrefetchForReading(std::span<const uint8_t> bytes) {
  for (size_t i = 0; i < bytes.size(); i += ABSL_CACHELINE_SIZE) {
    absl::PrefetchToLocalCache(&bytes[i]);
  }
}

inline void PrefetchForWriting(std::span<uint8_t> bytes) {
  for (size_t i = 0; i < bytes.size(); i += ABSL_CACHELINE_SIZE) {
    absl::PrefetchToLocalCacheForWrite(&bytes[i]);
  }
}

}  // namespace stampede
