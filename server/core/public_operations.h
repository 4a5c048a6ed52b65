#pragma once

#include <cstddef>
#include <deque>
#include <optional>

#include "absl/status/statusor.h"
#include "rsa/public_operation.h"
#include "server/core/key_set.h"
#include "server/core/operations.h"

// The operations that use a public key. They are checked as in operations.h, and then, in place of
// the engines or after them:
//
//   Compute  Completes a result that is OK so far. Takes tens of microseconds, in the background.
namespace stampede {

// OpenSSL's context for the last version and scheme, which a batch mostly keeps.
class LastPublicOperation {
 public:
  PublicOperation& For(const StoredVersion& version, const Scheme& scheme);

 private:
  const StoredVersion* version_ = nullptr;
  Scheme scheme_;
  std::optional<PublicOperation> operation_;
};

class VerifyOperation {
 public:
  using Item = VerifyItem;
  static constexpr Purpose kPurpose = Purpose::kSign;
  static constexpr Permission kPermission = Permission::kGet;

  static absl::Status CheckFields(const Item& item) { return SignOperation::CheckFields(item); }
  static absl::StatusOr<size_t> CheckKey(const Item& item, const ResolvedKey& key);
  void Compute(const Item& item, const KeySet& keys, const ResolvedKey& key, ItemResult& result);

 private:
  bool Verifies(const StoredVersion& version, const Item& item, ByteView digest);

  LastPublicOperation last_;
};

class EncryptOperation {
 public:
  using Item = EncryptItem;
  static constexpr Purpose kPurpose = Purpose::kDecrypt;
  static constexpr Permission kPermission = Permission::kGet;

  static absl::Status CheckFields(const Item& item) { return DecryptOperation::CheckFields(item); }
  static absl::StatusOr<size_t> CheckKey(const Item& item, const ResolvedKey& key);
  void Compute(const Item& item, const KeySet& keys, const ResolvedKey& key, ItemResult& result);

 private:
  LastPublicOperation last_;
  std::deque<Bytes> ciphertexts_;  // Which the results view.
};

// Decrypts, and encrypts that again. It takes the right to decrypt, since its errors show something
// of the plaintext.
class RewrapOperation : public DecryptOperation {
 public:
  using Item = RewrapItem;

  static absl::StatusOr<size_t> CheckKey(const Item& item, const ResolvedKey& key);
  void Compute(const Item& item, const KeySet& keys, const ResolvedKey& key, ItemResult& result);

 private:
  EncryptOperation encryption_;
};

}  // namespace stampede
