#include "server/core/public_operations.h"

#include <algorithm>
#include <ranges>

#include "server/core/errors.h"
#include "server/core/key_resolver.h"

namespace stampede {

PublicOperation& LastPublicOperation::For(const StoredVersion& version, const Scheme& scheme) {
  if (operation_ && version_ == &version && scheme_ == scheme) return *operation_;
  version_ = &version;
  scheme_ = scheme;
  return operation_.emplace(version.public_key(), scheme);
}

absl::StatusOr<size_t> VerifyOperation::CheckKey(const Item& item, const ResolvedKey& key) {
  const auto allows = [&](const auto& rules) {
    return rules.Allows(*item.padding) && rules.Allows(*item.hash);
  };
  if (item.key_version == 0 && allows(key.stored->policy) &&
      std::ranges::any_of(key.stored->versions, allows)) {
    return 0;  // Whatever the primary's own file allows.
  }
  if (absl::Status status = CheckPolicy(key, *item.padding, item.hash); !status.ok()) return status;
  return 0;
}

void VerifyOperation::Compute(const Item& item, const KeySet& /*keys*/, const ResolvedKey& key,
                              ItemResult& result) {
  DigestBuffer buffer;
  const ByteView digest =
      item.input_case == Item::Input::kDigest ? item.input : Digest(*item.hash, item.input, buffer);
  if (Verifies(*key.version, item, digest)) return;
  for (const StoredVersion& other : key.stored->versions | std::views::reverse) {
    if (item.key_version != 0 || &other == key.version || !Verifies(other, item, digest)) continue;
    result.key_version = other.version;
    return;
  }
  result.status = Error(reason::kInvalidSignature, "signature is not valid for this input and key");
}

bool VerifyOperation::Verifies(const StoredVersion& version, const Item& item, ByteView digest) {
  const Padding padding = *item.padding;
  const Hash hash = *item.hash;
  if (!version.enabled || !version.Allows(padding) || !version.Allows(hash)) return false;
  if (version.pss && !version.pss->Check(padding, hash, SIZE_MAX).ok()) return false;
  const PssRestrictions pss = version.pss.value_or(PssRestrictions());
  return last_.For(version, {kPurpose, padding, hash, pss.mgf1_hash})
      .Verify(digest, item.signature, item.salt_length, pss.min_salt_length);
}

absl::StatusOr<size_t> EncryptOperation::CheckKey(const Item& item, const ResolvedKey& key) {
  if (absl::Status status = CheckPolicy(key, *item.padding, item.hash); !status.ok()) return status;
  const size_t limit = MaxPlaintextSize(key.size(), item.hash);
  if (item.plaintext.size() <= limit) return key.size();
  return Error(reason::kMessageTooLong, "plaintext has ", item.plaintext.size(),
               " bytes; the limit is ", limit, " for this key and padding");
}

void EncryptOperation::Compute(const Item& item, const KeySet& /*keys*/, const ResolvedKey& key,
                               ItemResult& result) {
  PublicOperation& operation =
      last_.For(*key.version, {kPurpose, item.padding, item.hash, item.mgf1_hash});
  result.output = ciphertexts_.emplace_back(operation.Encrypt(item.plaintext, item.label));
  result.key_version = key.number;
}

absl::StatusOr<size_t> RewrapOperation::CheckKey(const Item& item, const ResolvedKey& key) {
  absl::Status status = CheckFields(item.to);
  status.Update(DecryptOperation::CheckKey(item, key).status());
  if (!status.ok()) return status;
  return kMaxModulusSize;
}

void RewrapOperation::Compute(const Item& item, const KeySet& keys, const ResolvedKey& /*key*/,
                              ItemResult& result) {
  EncryptItem again = {item.to, result.output};
  again.key = item.key;
  ResolvedKey key;
  result.output = {};
  result.status = KeyResolver(keys, kPurpose, /*is_public=*/true).Resolve(again, key);
  if (result.status.ok()) result.status = EncryptOperation::CheckKey(again, key).status();
  if (result.status.ok()) encryption_.Compute(again, keys, key, result);
}

}  // namespace stampede
