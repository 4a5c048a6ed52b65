#include "client/library/public_operations.h"

#include <chrono>
#include <optional>
#include <ranges>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/errors.h"
#include "client/wire.h"
#include "proto/wire_limits.h"
#include "rsa/public_key_encoding.h"
#include "rsa/public_operation.h"

namespace stampede {
namespace {

// A signature that no version made may be a newer one's, so the key is fetched this often at most.
constexpr std::chrono::seconds kRenewalInterval(1);

absl::Status Invalid(std::string_view reason, const auto&... message) {
  return ErrorWithReason(absl::StatusCode::kInvalidArgument, reason, absl::StrCat(message...));
}

absl::Status Forbidden(std::string_view reason, const v1::Key& key, std::string_view cause) {
  return ErrorWithReason(absl::StatusCode::kFailedPrecondition, reason,
                         absl::StrCat("key ", key.name(), " ", cause));
}

absl::Status NotApplicable(std::string_view field) {
  return Invalid("FIELD_NOT_APPLICABLE", field, " does not apply to the padding; leave it unset");
}

absl::Status CheckLength(std::string_view reason, std::string_view field, std::string_view value) {
  if (value.size() <= kMaxMessageBytes) return absl::OkStatus();
  return Invalid(reason, field, " has ", value.size(), " bytes; the limit is ", kMaxMessageBytes);
}

absl::StatusOr<Scheme> SchemeOf(Purpose purpose, const auto& request) {
  const Padding other = purpose == Purpose::kSign ? Padding::kPss : Padding::kOaep;
  const Scheme scheme = {purpose, FromProto(kAllPaddings, request.padding()),
                         FromProto(kAllHashes, request.hash())};
  if (scheme.padding != Padding::kPkcs1v15 && scheme.padding != other) {
    return Invalid("INVALID_PADDING", "padding must be pkcs1v15 or ", PaddingName(other));
  }
  if (purpose == Purpose::kDecrypt && scheme.padding != other) {
    if (request.hash() != v1::HASH_UNSPECIFIED) return NotApplicable("hash");
  } else if (!scheme.hash) {
    return Invalid("INVALID_HASH", "hash is required");
  }
  return scheme;
}

// Version `number`, or the primary, if it is enabled and for this purpose. `key` has it.
absl::StatusOr<const v1::KeyVersion*> Usable(const v1::Key& key, uint32_t number, Purpose purpose) {
  if (key.purpose() != ToProto(purpose))
    return Forbidden("WRONG_PURPOSE", key, "has another purpose");
  absl::StatusOr<const v1::KeyVersion*> version = FindVersion(key, number);
  if (version.ok() && (*version)->state() == v1::KEY_STATE_ENABLED) return version;
  return Forbidden("VERSION_DISABLED", key, "has that version disabled");
}

absl::Status CheckPolicy(const v1::Key& key, const v1::KeyVersion& version, const Scheme& scheme) {
  if (!Allows(key, version, *scheme.padding)) {
    return Forbidden("PADDING_NOT_ALLOWED", key, "does not allow that padding");
  }
  if (!scheme.hash || Allows(key, version, *scheme.hash)) return absl::OkStatus();
  return Forbidden("HASH_NOT_ALLOWED", key, "does not allow that hash");
}

bool Made(const v1::KeyVersion& version, const v1::VerifyRequest& request, Scheme scheme,
          ByteView digest) {
  std::optional<PssRestrictions> pss;
  const auto key = FromSubjectPublicKeyInfo(AsBytes(version.public_key()), &pss);
  if (!key.ok() || version.state() != v1::KEY_STATE_ENABLED) return false;
  std::optional<size_t> salt_length;
  if (request.has_salt_length()) salt_length = request.salt_length();
  if (pss && !pss->Check(*scheme.padding, *scheme.hash, SIZE_MAX).ok()) return false;
  scheme.mgf1_hash = pss ? pss->mgf1_hash : std::nullopt;
  return PublicOperation(*key, scheme)
      .Verify(digest, AsBytes(request.signature()), salt_length, pss ? pss->min_salt_length : 0);
}

Result VerifyWith(const v1::Key& key, const v1::VerifyRequest& request, const Scheme& scheme,
                  ByteView digest) {
  const auto first = Usable(key, request.key_version(), Purpose::kSign);
  if (!first.ok()) return first.status();
  std::vector candidates = {*first};
  for (const v1::KeyVersion& other : key.versions() | std::views::reverse) {
    if (request.key_version() == 0 && &other != *first) candidates.push_back(&other);
  }
  std::erase_if(candidates, [&](const auto* one) { return !CheckPolicy(key, *one, scheme).ok(); });
  if (candidates.empty()) return CheckPolicy(key, **first, scheme);
  for (const v1::KeyVersion* version : candidates) {
    if (Made(*version, request, scheme, digest)) return Output{.key_version = version->version()};
  }
  return Invalid("INVALID_SIGNATURE", "signature is not valid for this input and key");
}

}  // namespace

Result VerifyLocally(KeyCache& keys, const v1::VerifyRequest& request,
                     std::optional<absl::Duration> timeout) {
  const absl::StatusOr<Scheme> scheme = SchemeOf(Purpose::kSign, request);
  if (!scheme.ok()) return scheme.status();
  if (request.has_salt_length() && scheme->padding != Padding::kPss) {
    return NotApplicable("salt_length");
  }
  if (request.input_case() == v1::VerifyRequest::INPUT_NOT_SET) {
    return Invalid("INPUT_REQUIRED", "digest or message is required");
  }
  absl::Status status = CheckLength("MESSAGE_TOO_LONG", "message", request.message());
  if (!status.ok()) return status;
  DigestBuffer buffer;
  const ByteView digest = request.has_digest()
                              ? AsBytes(request.digest())
                              : Digest(*scheme->hash, AsBytes(request.message()), buffer);
  if (digest.size() != DigestSize(*scheme->hash)) {
    return Invalid("INVALID_DIGEST", "digest has ", digest.size(), " bytes; ",
                   HashName(*scheme->hash), " needs ", DigestSize(*scheme->hash));
  }

  const auto key =
      keys.Get(request.key(), request.key_version(), {.takes_expired = false, .timeout = timeout});
  if (!key.ok()) return key.status();
  Result result = VerifyWith(**key, request, *scheme, digest);
  if (request.key_version() != 0 || !absl::IsInvalidArgument(result.status())) return result;
  const auto renewed =
      keys.Get(request.key(), 0,
               {.max_age = kRenewalInterval, .timeout = absl::FromChrono(kRenewalInterval)});
  if (!renewed.ok() || *renewed == *key) return result;
  return VerifyWith(**renewed, request, *scheme, digest);
}

Result EncryptLocally(KeyCache& keys, const v1::EncryptRequest& request,
                      std::optional<absl::Duration> timeout) {
  absl::StatusOr<Scheme> scheme = SchemeOf(Purpose::kDecrypt, request);
  if (!scheme.ok()) return scheme.status();
  scheme->mgf1_hash = FromProto(kAllHashes, request.mgf1_hash());
  if (request.mgf1_hash() != v1::HASH_UNSPECIFIED) {
    if (!scheme->mgf1_hash) return Invalid("INVALID_HASH", "mgf1_hash is not a value of its enum");
    if (!scheme->hash) return NotApplicable("mgf1_hash");
  }
  if (!scheme->hash && !request.label().empty()) return NotApplicable("label");
  absl::Status status = CheckLength("LABEL_TOO_LONG", "label", request.label());
  if (!status.ok()) return status;

  const auto key =
      keys.Get(request.key(), request.key_version(), {.takes_expired = false, .timeout = timeout});
  if (!key.ok()) return key.status();
  const auto version = Usable(**key, request.key_version(), Purpose::kDecrypt);
  status = version.ok() ? CheckPolicy(**key, **version, *scheme) : version.status();
  if (!status.ok()) return status;
  if (!request.kid().empty() && request.kid() != (*version)->kid()) {
    return Forbidden("KID_MISMATCH", **key, "has another kid for that version");
  }
  const auto public_key = FromSubjectPublicKeyInfo(AsBytes((*version)->public_key()));
  if (!public_key.ok()) return public_key.status();
  if (const size_t limit = MaxPlaintextSize(public_key->size(), scheme->hash);
      request.plaintext().size() > limit) {
    return Invalid("MESSAGE_TOO_LONG", "plaintext has ", request.plaintext().size(),
                   " bytes; the limit is ", limit, " for this key and padding");
  }
  const Bytes ciphertext = PublicOperation(*public_key, *scheme)
                               .Encrypt(AsBytes(request.plaintext()), AsBytes(request.label()));
  return Output{std::string(AsText(ciphertext)), (*version)->version()};
}

}  // namespace stampede
