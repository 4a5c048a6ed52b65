#pragma once

#include <prometheus/counter.h>
#include <prometheus/registry.h>

#include <cstddef>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "server/audit/usage_counter.h"

namespace stampede {

// Items by key and by identity. The first `most` names of each kind to be used get series of their
// own, and the rest share one. Thread-safe.
class UsageMetrics {
 public:
  UsageMetrics(prometheus::Registry& registry, size_t most);

  void Record(std::string_view identity, std::string_view operation,
              std::span<const KeyTally> keys) {
    recent_.Add(identity, operation, keys);
  }
  // Moves what was recorded into the series. Call it every few seconds, and before a scrape.
  void Flush();

 private:
  struct Dimension {
    const char* label;
    prometheus::Family<prometheus::Counter>& family;
    absl::flat_hash_set<std::string> names;
  };

  void Add(Dimension& dimension, const std::string& name, const std::string& operation,
           UsageCounter::Counts counts) const;

  const size_t most_;
  UsageCounter recent_;
  std::mutex flushing_;
  Dimension keys_, identities_;
};

}  // namespace stampede
