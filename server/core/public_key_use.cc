#include "server/core/public_key_use.h"

#include "server/core/errors.h"
#include "server/core/operations.h"

namespace stampede {

absl::StatusOr<bool> PublicKeyUse::Verify(const SignItem& item, ByteView signature) {
  absl::Status status = Prepare(item.key_version, {Purpose::kSign, item.padding, item.hash});
  if (!status.ok()) return status;
  if (const std::optional<PssRestrictions>& pss = version_->pss; pss) {
    const size_t salt_length = item.salt_length.value_or(pss->min_salt_length);
    if (!pss->Check(*item.padding, *item.hash, salt_length).ok()) return false;
  }
  return operation_->Verify(item.input, signature, item.salt_length);
}

absl::StatusOr<PublicKeyUse::Ciphertext> PublicKeyUse::Encrypt(uint32_t key_version,
                                                               Padding padding,
                                                               ByteView plaintext) {
  const auto hash = padding == Padding::kOaep ? std::optional(Hash::kSha256) : std::nullopt;
  absl::Status status = Prepare(key_version, {Purpose::kDecrypt, padding, hash});
  if (!status.ok()) return status;
  const size_t limit = MaxPlaintextSize(version_->key->public_key().size(), hash);
  if (plaintext.size() > limit) {
    return Error(reason::kMessageTooLong, "plaintext has ", plaintext.size(),
                 " bytes; the limit is ", limit, " for this key and padding");
  }
  return Ciphertext{version_->version, operation_->Encrypt(plaintext)};
}

absl::Status PublicKeyUse::Prepare(uint32_t key_version, const Scheme& scheme) {
  if (key_version == 0) key_version = key_.primary;
  if (version_ != nullptr && version_->version == key_version && scheme_ == scheme) {
    return absl::OkStatus();
  }
  ResolvedKey key;
  absl::Status status = KeyResolver(keys_, scheme.operation).Resolve({key_.name, key_version}, key);
  if (status.ok()) status = CheckPolicy(key, *scheme.padding, scheme.hash);
  if (!status.ok()) return status;
  version_ = key.version;
  scheme_ = scheme;
  operation_.emplace(key.public_key(), scheme, version_->pss);
  return status;
}

}  // namespace stampede
