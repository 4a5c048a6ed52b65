#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "rsa/public_operation.h"
#include "server/core/key_resolver.h"

namespace stampede {

// One call's verifications or encryptions with one key, under its purpose and its policy. Each
// takes tens of microseconds. Errors are for the caller. Thread-compatible.
class PublicKeyUse {
 public:
  struct Ciphertext {
    uint32_t key_version = 0;
    Bytes bytes;
  };

  // `key` is one of `keys`, which outlive it. The caller has been authorized.
  PublicKeyUse(const KeySet& keys, const StoredKey& key) : keys_(keys), key_(key) {}

  // As for signing, but a PSS salt may have any length unless `salt_length` gives one.
  absl::StatusOr<bool> Verify(const SignItem& item, ByteView signature);
  // OAEP has SHA-256. A `key_version` of 0 means the primary.
  absl::StatusOr<Ciphertext> Encrypt(uint32_t key_version, Padding padding, ByteView plaintext);

 private:
  // Sets `version_` and `operation_`, which a batch mostly keeps.
  absl::Status Prepare(uint32_t key_version, const Scheme& scheme);

  const KeySet& keys_;
  const StoredKey& key_;
  const StoredVersion* version_ = nullptr;
  Scheme scheme_;
  std::optional<PublicOperation> operation_;
};

}  // namespace stampede
