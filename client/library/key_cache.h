#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "client/connection.h"

namespace stampede {

struct KeyTerms {
  // Asks again sooner than the cache's lifetime.
  std::chrono::nanoseconds max_age = std::chrono::nanoseconds::max();
  // Harmless where a server will judge the use. Otherwise a disabled version would stay usable.
  bool takes_expired = true;
  std::optional<absl::Duration> timeout;  // Unset means the connection's.
};

// GetKey's answers, each kept for a while. Holds at most 16,384. Thread-safe.
class KeyCache {
 public:
  // `connection` outlives the cache.
  KeyCache(const Connection& connection, std::chrono::nanoseconds lifetime)
      : connection_(connection), lifetime_(lifetime) {}

  // Blocks if it must ask. Unless `version` is 0, it asks several replicas for a key that has it.
  // While one caller renews an answer, or if no replica can be reached, the old one serves.
  absl::StatusOr<std::shared_ptr<const v1::Key>> Get(const std::string& name, uint32_t version,
                                                     const KeyTerms& terms = {});

  // Makes the next Get ask.
  void Forget(const std::string& name);

 private:
  struct Entry {
    std::shared_ptr<const v1::Key> key;
    std::chrono::steady_clock::time_point asked, fetched;
  };

  absl::StatusOr<v1::Key> Fetch(const std::string& name, uint32_t version,
                                std::optional<absl::Duration> timeout, int max_attempts) const;

  const Connection& connection_;
  const std::chrono::nanoseconds lifetime_;
  std::mutex mutex_;
  absl::flat_hash_map<std::string, Entry> entries_;
};

}  // namespace stampede
