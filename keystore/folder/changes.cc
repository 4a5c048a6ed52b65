#include "keystore/folder/changes.h"

#include <tuple>

namespace stampede {
namespace {

auto Terms(const Policy& policy) {
  return std::tie(policy.purpose, policy.paddings, policy.hashes, policy.jwks, policy.audits_each,
                  policy.passphrase_file, policy.passphrase_is_wrapped);
}

}  // namespace

void AppendChanges(const StoredKey* before, const StoredKey* after,
                   std::vector<KeyChange>& changes) {
  using enum KeyChange::Kind;
  const StoredKey none;
  const StoredKey& old_key = before != nullptr ? *before : none;
  const StoredKey& new_key = after != nullptr ? *after : none;
  const std::string& name = after != nullptr ? new_key.name : old_key.name;
  const auto add = [&](KeyChange::Kind kind, const StoredVersion& version = {}) {
    changes.push_back({kind, name, version.version, version.kid});
  };

  if (before == nullptr) add(kKeyAdded);
  for (const StoredVersion& version : new_key.versions) {
    const StoredVersion* old = old_key.FindVersion(version.version);
    if (old == nullptr) {
      add(kVersionAdded, version);
    } else if (old->retired() != version.retired() && old->kid == version.kid) {
      add(version.retired() ? kVersionRetired : kVersionReinstated, version);
    } else if (old->key != version.key || old->kid != version.kid) {
      add(kVersionReplaced, version);
    } else if (old->certificates != version.certificates) {
      add(kCertificatesChanged, version);
    }
    if (version.enabled != (old == nullptr || old->enabled)) {
      add(version.enabled ? kVersionEnabled : kVersionDisabled, version);
    }
  }
  for (const StoredVersion& old : old_key.versions) {
    if (new_key.FindVersion(old.version) == nullptr) add(kVersionRemoved, old);
  }
  if (after == nullptr) add(kKeyRemoved);
  if (before == nullptr || after == nullptr) return;

  const StoredVersion* primary = after->FindVersion(after->primary);
  if (primary != nullptr && before->primary != after->primary) add(kPrimaryChanged, *primary);
  if (Terms(before->policy) != Terms(after->policy)) add(kPolicyChanged);
}

}  // namespace stampede
