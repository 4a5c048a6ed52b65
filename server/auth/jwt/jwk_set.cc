#include "server/auth/jwt/jwk_set.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/rsa.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/secret_json.h"
#include "rsa/evp_key.h"

namespace stampede::jwt {
namespace {

namespace json = boost::json;

constexpr size_t kMaxKeys = 100;
// Bounds the work of a forged token that has no `kid`, and so is tried with each key of its kind.
constexpr int kMaxTries = 8;

// Empty unless it is base64url.
std::string NumberOf(const json::value& jwk, std::string_view name) {
  std::string bytes;
  return absl::WebSafeBase64Unescape(TextOf(Member(jwk, name)), &bytes) ? bytes : "";
}

EvpKey ReadRsaKey(const json::value& jwk) {
  const absl::StatusOr<PublicKey> key =
      PublicKey::Create(AsBytes(NumberOf(jwk, "n")), AsBytes(NumberOf(jwk, "e")));
  return key.ok() ? ToEvpKey(*key) : nullptr;
}

// OpenSSL refuses a point that is not on the curve.
EvpKey ReadEcKey(const json::value& jwk, std::string curve) {
  if (curve != "P-256" && curve != "P-384" && curve != "P-521") return nullptr;
  std::string point = absl::StrCat("\x04", NumberOf(jwk, "x"), NumberOf(jwk, "y"));
  std::array parameters = {
      OSSL_PARAM_construct_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, curve.data(), 0),
      OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PUB_KEY, point.data(), point.size()),
      OSSL_PARAM_construct_end()};
  const EvpKeyContext context(EVP_PKEY_CTX_new_from_name(nullptr, "EC", nullptr));
  EVP_PKEY* key = nullptr;
  EVP_PKEY_fromdata_init(context.get());
  EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_PUBLIC_KEY, parameters.data());
  ERR_clear_error();
  return EvpKey(key);
}

// A SPIFFE bundle also has its certificate authorities' keys, as `x509-svid`.
bool IsForTokens(const json::value& jwk) {
  const json::value *use = Member(jwk, "use"), *operations = Member(jwk, "key_ops");
  if (use != nullptr && TextOf(use) != "sig" && TextOf(use) != "jwt-svid") return false;
  const auto verifies = [](const json::value& name) { return TextOf(&name) == "verify"; };
  return operations == nullptr ||
         (operations->is_array() && std::ranges::any_of(operations->get_array(), verifies));
}

// A JWS has r and s side by side, each of the curve's length. Empty for any other length.
Bytes EcdsaToDer(ByteView signature, const EVP_PKEY* key) {
  const size_t half = (EVP_PKEY_get_bits(key) + 7) / 8;
  if (signature.size() != 2 * half) return {};
  const OpenSslPtr<ECDSA_SIG, ECDSA_SIG_free> pair(ECDSA_SIG_new());
  ECDSA_SIG_set0(pair.get(), ToBigNum(signature.first(half)).release(),
                 ToBigNum(signature.last(half)).release());
  return ToDer(i2d_ECDSA_SIG, pair.get());
}

bool IsSignedBy(const Token& token, EVP_PKEY* key) {
  const Algorithm& algorithm = *token.algorithm;
  const Bytes signature = algorithm.curve.empty()
                              ? Bytes(token.signature.begin(), token.signature.end())
                              : EcdsaToDer(AsBytes(token.signature), key);
  const OpenSslPtr<EVP_MD_CTX, EVP_MD_CTX_free> digest(EVP_MD_CTX_new());
  EVP_PKEY_CTX* scheme = nullptr;
  const bool valid = EVP_DigestVerifyInit_ex(digest.get(), &scheme, HashName(algorithm.hash),
                                             nullptr, nullptr, key, nullptr) == 1 &&
                     (!algorithm.is_pss ||
                      (EVP_PKEY_CTX_set_rsa_padding(scheme, RSA_PKCS1_PSS_PADDING) > 0 &&
                       EVP_PKEY_CTX_set_rsa_pss_saltlen(scheme, RSA_PSS_SALTLEN_DIGEST) > 0)) &&
                     EVP_DigestVerify(digest.get(), signature.data(), signature.size(),
                                      token.signed_part.data(), token.signed_part.size()) == 1;
  ERR_clear_error();
  return valid;
}

}  // namespace

absl::StatusOr<JwkSet> JwkSet::Parse(std::string_view text) {
  const json::value document = ParseSecretJson(text);
  const json::value* list = Member(document, "keys");
  if (list == nullptr || !list->is_array()) {
    return absl::InvalidArgumentError("it is not a JWK Set, which is JSON with a list `keys`");
  }
  JwkSet set;
  for (const json::value& jwk : list->get_array()) {
    if (!IsForTokens(jwk)) continue;
    Key key = {std::string(TextOf(Member(jwk, "kid"))), std::string(TextOf(Member(jwk, "alg")))};
    if (const std::string_view type = TextOf(Member(jwk, "kty")); type == "RSA") {
      key.key = ReadRsaKey(jwk);
    } else if (type == "EC") {
      key.curve = TextOf(Member(jwk, "crv"));
      key.key = ReadEcKey(jwk, key.curve);
    }
    if (key.key != nullptr) set.keys_.push_back(std::move(key));
    if (set.keys_.size() > kMaxKeys) {
      return absl::InvalidArgumentError(absl::StrCat("it has over ", kMaxKeys, " keys"));
    }
  }
  return set;
}

bool JwkSet::Key::Suits(const Token& token) const {
  return (token.kid.empty() || token.kid == kid) && curve == token.algorithm->curve &&
         (algorithm.empty() || algorithm == token.algorithm->name);
}

bool JwkSet::HasKeyFor(const Token& token) const {
  return std::ranges::any_of(keys_, [&](const Key& key) { return key.Suits(token); });
}

absl::Status JwkSet::Verify(const Token& token) const {
  if (std::ranges::count_if(keys_, [&](const Key& key) { return key.Suits(token); }) > kMaxTries) {
    return absl::UnauthenticatedError(absl::StrCat(
        "over ", kMaxTries, " of its issuer's keys suit the JWT; it needs a kid that names one"));
  }
  const bool is_signed = std::ranges::any_of(
      keys_, [&](const Key& key) { return key.Suits(token) && IsSignedBy(token, key.key.get()); });
  return is_signed ? absl::OkStatus() : absl::UnauthenticatedError("the JWT's signature is wrong");
}

bool JwkSet::Covers(const JwkSet& other) const {
  return std::ranges::all_of(other.keys_, [this](const Key& theirs) {
    return std::ranges::any_of(keys_, [&](const Key& own) {
      return own.kid == theirs.kid && own.algorithm == theirs.algorithm &&
             own.curve == theirs.curve && EVP_PKEY_eq(own.key.get(), theirs.key.get()) == 1;
    });
  });
}

}  // namespace stampede::jwt
