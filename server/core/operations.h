#pragma once

#include <cstddef>
#include <span>

#include "absl/status/statusor.h"
#include "batching/job.h"
#include "keystore/policy.h"
#include "server/auth/grants.h"
#include "server/core/items.h"
#include "server/core/resolved_key.h"

// What differs between the private operations: their rules and their padding. One object serves one
// call, and the Signer takes each item through these steps. Errors are for the caller.
//
//   CheckFields  The rules that need no key.
//   CheckKey     The rules of the key's policy and size. Gives the output's greatest size.
//   Pad          Writes the engine's input, once every item has been checked. Cannot fail.
//   Unpad        Finds the caller's output in a verified block.
namespace stampede {

// Whether the key's policy allows both.
absl::Status CheckPolicy(const ResolvedKey& key, Padding padding, std::optional<Hash> hash);

class SignOperation {
 public:
  using Item = SignItem;
  static constexpr Purpose kPurpose = Purpose::kSign;
  static constexpr Permission kPermission = Permission::kSign;

  static absl::Status CheckFields(const Item& item);
  absl::StatusOr<size_t> CheckKey(const Item& item, const ResolvedKey& key);
  void Pad(const Item& item, const ResolvedKey& key, const Block& block);
  static absl::StatusOr<ByteView> Unpad(const Item& /*item*/, const Block& block) {
    return block.bytes();
  }

 private:
  // One draw gives all the call's PSS salts.
  ByteView TakeSalt(size_t size);

  size_t salt_bytes_left_ = 0;
  Bytes salts_;
};

class DecryptOperation {
 public:
  using Item = DecryptItem;
  static constexpr Purpose kPurpose = Purpose::kDecrypt;
  static constexpr Permission kPermission = Permission::kDecrypt;

  static absl::Status CheckFields(const EncryptionChoice& item);
  static absl::StatusOr<size_t> CheckKey(const Item& item, const ResolvedKey& key);
  static void Pad(const Item& item, const ResolvedKey& key, const Block& block);
  static absl::StatusOr<ByteView> Unpad(const Item& item, const Block& block);
};

// BlindSign of RFC 9474, 4.3: the raw operation. The engine's check is the one that it asks for.
class BlindSignOperation {
 public:
  using Item = BlindSignItem;
  static constexpr Purpose kPurpose = Purpose::kBlindSign;
  static constexpr Permission kPermission = Permission::kBlindSign;

  static absl::Status CheckFields(const Item& /*item*/) { return absl::OkStatus(); }
  static absl::StatusOr<size_t> CheckKey(const Item& item, const ResolvedKey& key);
  static void Pad(const Item& item, const ResolvedKey& key, const Block& block);
  static absl::StatusOr<ByteView> Unpad(const Item& /*item*/, const Block& block) {
    return block.bytes();
  }
};

}  // namespace stampede
