#include "server/core/key_set.h"

#include <algorithm>
#include <utility>

#include "server/core/errors.h"

namespace stampede {

bool RequiresVersion(const StoredKey& key) {
  return key.policy.purpose != Purpose::kSign &&
         std::ranges::count(key.versions, true, &StoredVersion::enabled) > 1;
}

KeySet::KeySet(std::shared_ptr<const Snapshot> snapshot, const KeyHandles& handles)
    : snapshot_(std::move(snapshot)) {
  handles_.reserve(snapshot_->keys().size());
  for (const StoredKey& key : snapshot_->keys()) {
    audits_each_ |= key.policy.audits_each;
    auto& of_key = handles_.emplace_back();
    for (const StoredVersion& version : key.versions) {
      of_key.push_back(version.runs_on_engines() ? handles.at(version.key.get()) : nullptr);
      if (version.runs_on_engines() && version.version == key.primary && !RequiresVersion(key)) {
        defaults_.emplace(key.name, Default{ResolvedKey::Of(key, version, of_key.back().get())});
      }
    }
  }
}

void KeySet::ShareHandles(KeyHandles& handles) const {
  for (const auto& of_key : handles_) {
    for (const auto& handle : of_key) {
      if (handle != nullptr) handles.emplace(&handle->key(), handle);
    }
  }
}

absl::StatusOr<const StoredKey*> KeySet::Find(std::string_view name) const {
  if (const StoredKey* key = snapshot_->Find(name)) return key;
  return Error(reason::kKeyNotFound, "there is no key ", Quoted(name));
}

}  // namespace stampede
