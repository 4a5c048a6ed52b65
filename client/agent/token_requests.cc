#include "client/agent/token_requests.h"

#include <algorithm>
#include <array>
#include <concepts>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/log/check.h"
#include "absl/log/die_if_null.h"
#include "absl/strings/ascii.h"
#include "client/errors.h"
#include "client/wire.h"
#include "rsa/signature_padding.h"

namespace stampede::agent {
namespace {

using pkcs11::Verb;

static_assert(pkcs11::kHashes.size() == kAllHashes.size());

// Any other error is the device's.
constexpr std::array<std::pair<std::string_view, CK_RV>, 17> kCodes = {{
    {"INVALID_DIGEST_INFO", CKR_DATA_INVALID},
    {"INVALID_DIGEST", CKR_DATA_LEN_RANGE},
    {"MESSAGE_TOO_LONG", CKR_DATA_LEN_RANGE},
    {"INVALID_CIPHERTEXT", CKR_ENCRYPTED_DATA_INVALID},
    {"DECRYPTION_FAILED", CKR_ENCRYPTED_DATA_INVALID},
    {"INVALID_SIGNATURE", CKR_SIGNATURE_INVALID},
    {"SALT_TOO_LONG", CKR_MECHANISM_PARAM_INVALID},
    {"PSS_RESTRICTED", CKR_MECHANISM_PARAM_INVALID},
    {"KEY_NOT_FOUND", CKR_KEY_HANDLE_INVALID},
    {"VERSION_NOT_FOUND", CKR_KEY_HANDLE_INVALID},
    {"VERSION_DISABLED", CKR_KEY_HANDLE_INVALID},
    {"KID_MISMATCH", CKR_KEY_HANDLE_INVALID},
    {"PERMISSION_DENIED", CKR_FUNCTION_REJECTED},
    {"WRONG_PURPOSE", CKR_FUNCTION_REJECTED},
    {"PADDING_NOT_ALLOWED", CKR_FUNCTION_REJECTED},
    {"HASH_NOT_ALLOWED", CKR_FUNCTION_REJECTED},
    {"MALFORMED_REQUEST", CKR_GENERAL_ERROR},
}};

absl::Status Malformed() {
  return ErrorWithReason(absl::StatusCode::kInvalidArgument, "MALFORMED_REQUEST",
                         "the module's request makes no sense");
}

std::optional<Hash> HashAt(uint8_t place) {
  return place < kAllHashes.size() ? std::optional(kAllHashes[place]) : std::nullopt;
}

absl::Status AddPart(const pkcs11::Request& request, PartialHash& partial) {
  const std::optional<Hash> hash = HashAt(request.scheme.hash);
  if (!hash) return Malformed();
  if (!request.continues) {
    partial.hash = *hash;
    partial.context.reset(ABSL_DIE_IF_NULL(EVP_MD_CTX_new()));
    CHECK(EVP_DigestInit(partial.context.get(), EVP_get_digestbyname(HashName(*hash))));
  } else if (partial.context == nullptr || partial.hash != *hash) {
    return absl::AbortedError("a long input's first parts were lost in a restart or a fork");
  }
  CHECK(EVP_DigestUpdate(partial.context.get(), request.input.data(), request.input.size()));
  return absl::OkStatus();
}

// Which hash's DigestInfo this is, by whether our own encoding of its digest ends in all of it.
std::optional<Hash> HashOfDigestInfo(ByteView info) {
  for (const Hash hash : kAllHashes) {
    std::array<uint8_t, 2 * kMaxDigestSize> block = {};
    if (info.size() <= DigestSize(hash) || info.size() >= block.size()) continue;
    EncodePkcs1v15(hash, info.last(DigestSize(hash)), block);
    const ByteView padding = ByteView(block).subspan(2);
    if (std::ranges::equal(info, ByteView(std::ranges::find(padding, 0) + 1, padding.end()))) {
      return hash;
    }
  }
  return std::nullopt;
}

template <class ApiMessage>
absl::StatusOr<ApiRequest> ToSigning(const pkcs11::Request& request, PartialHash& partial) {
  const pkcs11::Scheme& scheme = request.scheme;
  std::optional<Hash> hash = HashAt(scheme.hash);
  ByteView digest = AsBytes(request.input);
  DigestBuffer buffer;
  if (!scheme.hashes_input && scheme.padding == CKM_RSA_PKCS) {
    hash = HashOfDigestInfo(digest);
    if (!hash) {
      return ErrorWithReason(absl::StatusCode::kInvalidArgument, "INVALID_DIGEST_INFO",
                             "CKM_RSA_PKCS signs only a DigestInfo of SHA-1 or SHA-2");
    }
    digest = digest.last(DigestSize(*hash));
  } else if (!hash) {
    return Malformed();
  } else if (request.continues) {
    if (absl::Status status = AddPart(request, partial); !status.ok()) return status;
    CHECK(EVP_DigestFinal(std::exchange(partial.context, nullptr).get(), buffer.data(), nullptr));
    digest = {buffer.data(), DigestSize(*hash)};
  } else if (scheme.hashes_input) {
    digest = Digest(*hash, digest, buffer);
  }

  ApiMessage message;
  message.set_key(request.key.name);
  message.set_key_version(request.key.version);
  message.set_padding(scheme.padding == CKM_RSA_PKCS ? v1::PADDING_PKCS1_V15 : v1::PADDING_PSS);
  message.set_hash(ToProto(*hash));
  message.set_digest(AsText(digest));
  if (scheme.padding != CKM_RSA_PKCS) message.set_salt_length(scheme.salt_length);
  if constexpr (std::same_as<ApiMessage, v1::SignRequest>) {
    message.set_kid(request.key.kid);
  } else {
    message.set_signature(request.signature);
  }
  return message;
}

template <class ApiMessage>
absl::StatusOr<ApiRequest> ToEncryption(const pkcs11::Request& request) {
  ApiMessage message;
  message.set_key(request.key.name);
  message.set_key_version(request.key.version);
  message.set_kid(request.key.kid);
  message.set_padding(v1::PADDING_PKCS1_V15);
  if (const pkcs11::Scheme& scheme = request.scheme; scheme.padding != CKM_RSA_PKCS) {
    const std::optional<Hash> hash = HashAt(scheme.hash), mask = HashAt(scheme.mask);
    if (!hash || !mask) return Malformed();
    message.set_padding(v1::PADDING_OAEP);
    message.set_hash(ToProto(*hash));
    message.set_mgf1_hash(ToProto(*mask));
    message.set_label(scheme.label);
  }
  if constexpr (std::same_as<ApiMessage, v1::EncryptRequest>) {
    message.set_plaintext(request.input);
  } else {
    message.set_ciphertext(request.input);
  }
  return message;
}

}  // namespace

absl::StatusOr<ApiRequest> Translate(const pkcs11::Request& request, PartialHash& partial) {
  // Other bytes are not a string of the API's.
  const auto is_plain = [](std::string_view text) {
    return std::ranges::all_of(text, absl::ascii_isgraph);
  };
  if (!is_plain(request.key.name) || !is_plain(request.key.kid)) return Malformed();
  switch (request.verb) {
    case Verb::kSign:
      return ToSigning<v1::SignRequest>(request, partial);
    case Verb::kVerify:
      return ToSigning<v1::VerifyRequest>(request, partial);
    case Verb::kEncrypt:
      return ToEncryption<v1::EncryptRequest>(request);
    case Verb::kDecrypt:
      return ToEncryption<v1::DecryptRequest>(request);
    case Verb::kHashPart:
      if (absl::Status status = AddPart(request, partial); !status.ok()) return status;
      return ApiRequest();
    default:
      return Malformed();
  }
}

CK_RV CodeOf(const absl::Status& status) {
  if (status.ok()) return CKR_OK;
  const auto* found =
      std::ranges::find(kCodes, ErrorReason(status), &decltype(kCodes)::value_type::first);
  return found == kCodes.end() ? CKR_DEVICE_ERROR : found->second;
}

}  // namespace stampede::agent
