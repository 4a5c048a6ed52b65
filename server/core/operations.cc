#include "server/core/operations.h"

#include <openssl/rand.h>

#include <algorithm>

#include "absl/log/check.h"
#include "proto/wire_limits.h"
#include "rsa/encryption_padding.h"
#include "rsa/public_operation.h"
#include "rsa/signature_padding.h"
#include "server/core/errors.h"

namespace stampede {
namespace {

absl::Status InvalidPadding(std::optional<Padding> given, Padding other_choice) {
  return Error(reason::kInvalidPadding, "padding is ", given ? PaddingName(*given) : "required",
               "; use ", PaddingName(Padding::kPkcs1v15), " or ", PaddingName(other_choice));
}

absl::Status HashRequired() { return Error(reason::kInvalidHash, "hash is required"); }

absl::Status NotApplicable(std::string_view field) {
  return Error(reason::kFieldNotApplicable, field, " does not apply to the padding ",
               PaddingName(Padding::kPkcs1v15), "; leave it unset");
}

absl::Status CheckLength(Reason reason, std::string_view field, ByteView value) {
  if (value.size() <= kMaxMessageBytes) return absl::OkStatus();
  return Error(reason, field, " has ", value.size(), " bytes; the limit is ", kMaxMessageBytes);
}

// For an input that the caller has padded.
absl::Status CheckBlock(Reason reason, std::string_view field, ByteView block,
                        const PublicKey& key) {
  if (block.size() != key.size()) {
    return Error(reason, field, " has ", block.size(), " bytes; this key needs ", key.size());
  }
  if (!key.IsValidInput(block)) return Error(reason, field, " is not below the key's modulus");
  return absl::OkStatus();
}

size_t SaltSize(const SignItem& item, Hash hash, const ResolvedKey& key) {
  if (item.longest_salt) return MaxPssSaltSize(hash, key.bits);
  return item.salt_length.value_or(DigestSize(hash));
}

}  // namespace

absl::Status CheckPolicy(const ResolvedKey& key, Padding padding, std::optional<Hash> hash) {
  if (!key.Allows(padding)) {
    return Error(reason::kPaddingNotAllowed, "the policy of key ", Quoted(key.stored->name),
                 " does not allow the padding ", PaddingName(padding));
  }
  if (hash && !key.Allows(*hash)) {
    return Error(reason::kHashNotAllowed, "the policy of key ", Quoted(key.stored->name),
                 " does not allow the hash ", HashName(*hash));
  }
  return absl::OkStatus();
}

absl::Status SignOperation::CheckFields(const Item& item) {
  const std::optional<Padding> padding = item.padding;
  if (padding != Padding::kPkcs1v15 && padding != Padding::kPss) {
    return InvalidPadding(padding, Padding::kPss);
  }
  const std::optional<Hash> hash = item.hash;
  if (!hash) return HashRequired();
  if (item.salt_length && padding != Padding::kPss) return NotApplicable("salt_length");
  if (item.input_case == Item::Input::kUnset) {
    return Error(reason::kInputRequired, "digest or message is required");
  }
  if (item.input_case == Item::Input::kDigest && item.input.size() != DigestSize(*hash)) {
    return Error(reason::kInvalidDigest, "digest has ", item.input.size(), " bytes; ",
                 HashName(*hash), " needs ", DigestSize(*hash));
  }
  return CheckLength(reason::kMessageTooLong, "message", item.input);
}

absl::StatusOr<size_t> SignOperation::CheckKey(const Item& item, const ResolvedKey& key) {
  const Padding padding = *item.padding;
  const Hash hash = *item.hash;
  if (absl::Status status = CheckPolicy(key, padding, hash); !status.ok()) return status;
  if (key.has_pss_oid) {
    if (const absl::Status status =
            key.version->pss->Check(padding, hash, SaltSize(item, hash, key));
        !status.ok()) {
      return Error(reason::kPssRestricted, "version ", key.number, " of key ",
                   Quoted(key.stored->name), ": ", status.message());
    }
  }
  if (padding == Padding::kPss) {
    const size_t size = SaltSize(item, hash, key);
    const size_t limit = MaxPssSaltSize(hash, key.bits);
    if (size > limit) {
      return Error(reason::kSaltTooLong, "salt_length is ", size, "; the limit is ", limit,
                   " for this key and hash");
    }
    salt_bytes_left_ += size;
  }
  return key.size();
}

void SignOperation::Pad(const Item& item, const ResolvedKey& key, const Block& block) {
  const Hash hash = *item.hash;
  DigestBuffer buffer;
  const ByteView digest =
      item.input_case == Item::Input::kDigest ? item.input : Digest(hash, item.input, buffer);
  if (item.padding == Padding::kPss) {
    const Hash mgf1_hash = key.has_pss_oid ? key.version->pss->Mgf1Hash(hash) : hash;
    EncodePss(hash, mgf1_hash, digest, TakeSalt(SaltSize(item, hash, key)), key.bits,
              block.bytes());
  } else {
    EncodePkcs1v15(hash, digest, block.bytes());
  }
}

ByteView SignOperation::TakeSalt(size_t size) {
  CHECK_LE(size, salt_bytes_left_);
  if (salts_.size() < salt_bytes_left_) {
    salts_.resize(salt_bytes_left_);
    CHECK_EQ(RAND_bytes(salts_.data(), static_cast<int>(salts_.size())), 1);
  }
  salt_bytes_left_ -= size;
  return ByteView(salts_).subspan(salt_bytes_left_, size);
}

absl::Status DecryptOperation::CheckFields(const EncryptionChoice& item) {
  const std::optional<Padding> padding = item.padding;
  if (padding == Padding::kPkcs1v15) {
    if (item.hash) return NotApplicable("hash");
    if (item.mgf1_hash) return NotApplicable("mgf1_hash");
    if (!item.label.empty()) return NotApplicable("label");
    return absl::OkStatus();
  }
  if (padding != Padding::kOaep) return InvalidPadding(padding, Padding::kOaep);
  if (!item.hash) return HashRequired();
  return CheckLength(reason::kLabelTooLong, "label", item.label);
}

absl::StatusOr<size_t> DecryptOperation::CheckKey(const Item& item, const ResolvedKey& key) {
  const std::optional<Hash> hash = item.hash;  // Set exactly for OAEP.
  if (absl::Status status = CheckPolicy(key, *item.padding, hash); !status.ok()) {
    return status;
  }
  if (absl::Status status =
          CheckBlock(reason::kInvalidCiphertext, "ciphertext", item.ciphertext, key.public_key());
      !status.ok()) {
    return status;
  }
  return MaxPlaintextSize(key.size(), hash);
}

void DecryptOperation::Pad(const Item& item, const ResolvedKey& /*key*/, const Block& block) {
  std::ranges::copy(item.ciphertext, block.bytes().begin());
}

absl::StatusOr<ByteView> DecryptOperation::Unpad(const Item& item, const Block& block) {
  if (item.padding == Padding::kPkcs1v15) {
    return DecodePkcs1v15(block.key->key(), item.ciphertext, block.bytes());
  }
  const Hash hash = *item.hash;
  const auto [good, plaintext] =
      DecodeOaep({hash, item.mgf1_hash.value_or(hash), item.label}, block.bytes());
  if (good) return plaintext;
  return Error(reason::kDecryptionFailed,
               "ciphertext does not decrypt with this key, hash, mgf1_hash and label");
}

absl::StatusOr<size_t> BlindSignOperation::CheckKey(const Item& item, const ResolvedKey& key) {
  absl::Status status = CheckBlock(reason::kInvalidBlindedMessage, "blinded_message",
                                   item.blinded_message, key.public_key());
  if (!status.ok()) return status;
  return key.size();
}

void BlindSignOperation::Pad(const Item& item, const ResolvedKey& /*key*/, const Block& block) {
  std::ranges::copy(item.blinded_message, block.bytes().begin());
}

}  // namespace stampede
