#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "server/auth/grants.h"

namespace stampede {

// The grants of up to 16,384 credentials, each of which costs far more to check than all the rest
// of a call. Only those that a trusted party has signed may get in. Thread-safe.
class GrantsCache {
 public:
  // `credential` ends in a signature or a hash.
  std::optional<std::shared_ptr<const Grants>> Find(std::string_view credential) {
    Shard& shard = ShardOf(credential);
    const std::lock_guard lock(shard.mutex);
    const auto found = shard.grants.find(credential);
    if (found == shard.grants.end()) return std::nullopt;
    return found->second;
  }

  void Keep(std::string_view credential, const std::shared_ptr<const Grants>& grants) {
    Shard& shard = ShardOf(credential);
    const std::lock_guard lock(shard.mutex);
    if (shard.grants.size() >= kMostInAShard) shard.grants.clear();
    shard.grants.emplace(credential, grants);
  }

 private:
  static constexpr size_t kMostInAShard = 1024, kBytesThatPickAShard = 64;

  struct alignas(64) Shard {
    std::mutex mutex;
    absl::flat_hash_map<std::string, std::shared_ptr<const Grants>> grants;
  };

  Shard& ShardOf(std::string_view credential) {
    credential.remove_prefix(credential.size() - std::min(credential.size(), kBytesThatPickAShard));
    return shards_[std::hash<std::string_view>()(credential) % shards_.size()];
  }

  std::array<Shard, 16> shards_;
};

}  // namespace stampede
