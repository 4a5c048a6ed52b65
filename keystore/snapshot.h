#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "keystore/policy.h"
#include "keystore/purpose_claim.h"
#include "rsa/private_key.h"
#include "rsa/pss_restrictions.h"

namespace stampede {

struct StoredVersion {
  const PublicKey& public_key() const { return retired() ? *retired_key : key->public_key(); }
  // A retired version only verifies.
  bool retired() const { return key == nullptr; }
  void Retire() {
    if (!retired()) retired_key = std::exchange(key, nullptr)->public_key();
  }
  bool runs_on_engines() const { return enabled && !retired(); }

  // Whether the file's marks leave it. The policy must allow it too.
  bool Allows(Padding padding) const { return only_padding.value_or(padding) == padding; }
  bool Allows(Hash hash) const { return only_hash.value_or(hash) == hash; }

  bool operator==(const StoredVersion&) const = default;

  uint32_t version = 0;
  bool enabled = true;
  std::shared_ptr<const PrivateKey> key;  // Null if it is retired.
  std::string kid;
  std::filesystem::path file;  // For messages.
  // Set for a key with the PSS OID. Binds each signature, beside the policy.
  std::optional<PssRestrictions> pss;
  std::optional<Padding> only_padding;
  std::optional<Hash> only_hash;
  std::optional<PublicKey> retired_key;
  std::vector<Bytes> certificates;  // In DER: its own, and then the issuers.
  absl::Time created;               // By its mark, or else when its file was last modified.
  // Shared by all versions with this modulus, of any key. Never null.
  std::shared_ptr<PurposeClaim> claim = std::make_shared<PurposeClaim>();
};

struct StoredKey {
  // Null if there is no such version. A disabled one is found.
  const StoredVersion* FindVersion(uint32_t version) const;

  bool operator==(const StoredKey&) const = default;

  std::string name;
  Policy policy;
  // It can be disabled, or missing from `versions`: a revocation never promotes a version that no
  // policy names.
  uint32_t primary = 0;
  std::vector<StoredVersion> versions;  // Ascending, and never empty.
};

// Validated keys and their policies at one moment. Immutable, so thread-safe.
class Snapshot {
 public:
  // The names differ.
  explicit Snapshot(std::vector<StoredKey> keys);
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;

  // In order of name.
  std::span<const StoredKey> keys() const { return keys_; }
  // An element of keys(), or null.
  const StoredKey* Find(std::string_view name) const;

 private:
  std::vector<StoredKey> keys_;
  absl::flat_hash_map<std::string_view, const StoredKey*> by_name_;
};

}  // namespace stampede
