#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "batching/key_handle.h"
#include "keystore/snapshot.h"
#include "server/core/resolved_key.h"

namespace stampede {

using KeyHandles = absl::flat_hash_map<const PrivateKey*, std::shared_ptr<const KeyHandle>>;

// Whether a caller must name the version. Only a signature says which version made it: any other
// input is made for one version, and the wrong one can give garbage and no error.
bool RequiresVersion(const StoredKey& key);

// A snapshot with the handles of its enabled versions. Immutable. A call holds the set, and through
// it every handle that it uses, with one reference.
class KeySet {
 public:
  // `handles` has the key of every enabled version.
  KeySet(std::shared_ptr<const Snapshot> snapshot, const KeyHandles& handles);

  const Snapshot& snapshot() const { return *snapshot_; }

  // Whether any key's policy has `audit: each`.
  bool audits_each() const { return audits_each_; }

  // The key that a caller named. The error is for that caller.
  absl::StatusOr<const StoredKey*> Find(std::string_view name) const;
  // The usual case in one lookup: the primary, if `key_version` 0 means that and `number` is
  // either, and it has this purpose. It then counts as used. Null where a full lookup must decide.
  const ResolvedKey* UseDefault(std::string_view name, uint32_t number, Purpose purpose) const {
    const auto found = defaults_.find(name);
    if (found == defaults_.end()) return nullptr;
    const ResolvedKey& key = found->second.key;
    if (key.purpose != purpose || (number != 0 && number != key.number)) return nullptr;
    const std::atomic_ref used(found->second.used);
    if (used.load()) return &key;
    if (!key.version->claim->Use()) return nullptr;
    used = true;
    return &key;
  }
  // `key` is the snapshot's, and `version` one of its own. Null unless that runs on engines.
  const KeyHandle* handle(const StoredKey& key, const StoredVersion& version) const {
    return handles_[&key - snapshot_->keys().data()][&version - key.versions.data()].get();
  }
  // Adds all of its handles to `handles`, for the next set.
  void ShareHandles(KeyHandles& handles) const;

 private:
  struct Default {
    ResolvedKey key;
    mutable bool used = false;  // Atomic. Spares each item a cache miss on the claim.
  };

  const std::shared_ptr<const Snapshot> snapshot_;
  // Shaped like the snapshot's keys and versions.
  std::vector<absl::InlinedVector<std::shared_ptr<const KeyHandle>, 1>> handles_;
  absl::flat_hash_map<std::string, Default> defaults_;
  bool audits_each_ = false;
};

}  // namespace stampede
