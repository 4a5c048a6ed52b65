#pragma once

#include <cstddef>
#include <cstdint>

#include "batching/key_handle.h"
#include "keystore/snapshot.h"

namespace stampede {

// An enabled version of a key. Valid as long as its KeySet.
//
// It repeats what every item needs. Among thousands of keys, each pointer followed is a cache miss,
// and a dozen of those would cost more than all the rest of an item's work on the host.
struct ResolvedKey {
  static ResolvedKey Of(const StoredKey& key, const StoredVersion& version,
                        const KeyHandle* handle) {
    const auto bits_of = [&](const auto& values) {
      uint8_t mask = 0;
      for (const auto value : values) {
        if (version.Allows(value)) mask |= 1U << static_cast<int>(value);
      }
      return mask;
    };
    return {.stored = &key,
            .version = &version,
            .handle = handle,
            .number = version.version,
            .bits = version.public_key().bits(),
            .purpose = key.policy.purpose,
            .has_pss_oid = version.pss.has_value(),
            .paddings = bits_of(key.policy.paddings),
            .hashes = bits_of(key.policy.hashes)};
  }

  const PublicKey& public_key() const { return handle->key().public_key(); }
  size_t size() const { return (bits + 7) / 8; }
  bool Allows(Padding padding) const { return paddings >> static_cast<int>(padding) & 1; }
  bool Allows(Hash hash) const { return hashes >> static_cast<int>(hash) & 1; }

  const StoredKey* stored = nullptr;
  const StoredVersion* version = nullptr;
  const KeyHandle* handle = nullptr;  // Null if it is retired, and so only verifies.
  uint32_t number = 0;                // The version's.
  int bits = 0;                       // The modulus's.
  Purpose purpose = {};
  bool has_pss_oid = false;
  uint8_t paddings = 0, hashes = 0;  // What the policy and the version allow, a bit for each.
};

}  // namespace stampede
