#include "rsa/public_key_encoding.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <nlohmann/json.hpp>

#include "absl/log/check.h"
#include "absl/status/status.h"
#include "absl/strings/escaping.h"
#include "base/openssl.h"
#include "rsa/evp_key.h"
#include "rsa/hash.h"

namespace stampede {
namespace {

std::string Base64Url(ByteView bytes) { return absl::WebSafeBase64Escape(AsText(bytes)); }

// Dumps as RFC 7638 asks: sorted by name, with no white space.
nlohmann::json RequiredMembers(const PublicKey& key) {
  return {{"e", Base64Url(ToBytes(NewBigNum(key.exponent()).get()))},
          {"kty", "RSA"},
          {"n", Base64Url(key.modulus())}};
}

}  // namespace

Bytes ToSubjectPublicKeyInfo(const PublicKey& key, const std::optional<PssRestrictions>& pss) {
  uint8_t* der = nullptr;
  const int size = i2d_PUBKEY(ToEvpKey(key, pss).get(), &der);
  CHECK_GT(size, 0);
  Bytes result(der, der + size);
  OPENSSL_free(der);
  return result;
}

std::string ToPublicPem(ByteView subject_public_key_info) {
  const Bio text = NewWritingBio();
  PEM_write_bio(text.get(), PEM_STRING_PUBLIC, "", subject_public_key_info.data(),
                subject_public_key_info.size());
  return std::string(Written(text));
}

absl::StatusOr<PublicKey> FromSubjectPublicKeyInfo(ByteView der,
                                                   std::optional<PssRestrictions>* pss) {
  const uint8_t* next = der.data();
  const EvpKey key(d2i_PUBKEY(nullptr, &next, std::ssize(der)));
  if (key == nullptr || next != der.data() + der.size()) {
    ERR_clear_error();
    return absl::InvalidArgumentError("not a DER SubjectPublicKeyInfo");
  }
  if (pss != nullptr) {
    const auto restrictions = ToPssRestrictions(key.get());
    if (!restrictions.ok()) return restrictions.status();
    *pss = *restrictions;
  }
  return ToPublicKey(key.get());
}

std::string ToJwk(const PublicKey& key) {
  nlohmann::json jwk = RequiredMembers(key);
  jwk["kid"] = KeyId(key);
  return jwk.dump();
}

std::string KeyId(const PublicKey& key) {
  DigestBuffer buffer;
  return Base64Url(Digest(Hash::kSha256, AsBytes(RequiredMembers(key).dump()), buffer));
}

}  // namespace stampede
