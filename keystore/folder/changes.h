#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "keystore/snapshot.h"

namespace stampede {

struct KeyChange {
  enum class Kind : uint8_t {
    kKeyAdded,      // Followed by kVersionAdded for each version.
    kKeyRemoved,    // Follows kVersionRemoved for each version.
    kVersionAdded,  // Followed by kVersionDisabled if it arrives disabled.
    kVersionRemoved,
    kVersionReplaced,  // Its file holds another key.
    kVersionEnabled,
    kVersionDisabled,
    kPrimaryChanged,
    kPolicyChanged,  // In what no other kind tells.
    kCertificatesChanged,
    kVersionRetired,
    kVersionReinstated,
  };

  bool operator==(const KeyChange&) const = default;

  Kind kind = Kind::kKeyAdded;
  std::string key;
  uint32_t version = 0;  // The one concerned, or the new primary. 0 for the whole key.
  std::string kid;       // That version's.
};

// For logs: "key_added" and so on.
constexpr const char* KeyChangeName(KeyChange::Kind kind) {
  constexpr std::array kNames = {
      "key_added",        "key_removed",          "version_added",    "version_removed",
      "version_replaced", "version_enabled",      "version_disabled", "primary_changed",
      "policy_changed",   "certificates_changed", "version_retired",  "version_reinstated"};
  return kNames[static_cast<size_t>(kind)];
}

// Appends what turned `before` into `after`. One of them may be null, for no such key.
void AppendChanges(const StoredKey* before, const StoredKey* after,
                   std::vector<KeyChange>& changes);

}  // namespace stampede
