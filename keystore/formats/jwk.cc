#include "keystore/formats/jwk.h"

#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/secret_bytes.h"

namespace stampede {
namespace {

// Room for the longest key and a chain of certificates. Parsing can take 100 times as much memory.
constexpr size_t kMaxJwkSize = 64 << 10;

using SecretString = std::basic_string<char, std::char_traits<char>, WipingAllocator<char>>;
using Json = nlohmann::basic_json<std::map, std::vector, SecretString>;

absl::Status ReadNumber(const Json& jwk, const char* name, SecretBytes& number) {
  const auto member = jwk.find(name);
  if (member == jwk.end()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the JWK lacks \"", name, "\"; export it whole, with n, e, d, p, q, dp, dq and qi"));
  }
  std::string bytes;
  if (!member->is_string() ||
      !absl::WebSafeBase64Unescape(member->get_ref<const SecretString&>(), &bytes)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the JWK is damaged: \"", name, "\" is not base64url; export it again"));
  }
  number.assign(bytes.begin(), bytes.end());
  Wipe(bytes.data(), bytes.size());
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const PrivateKey>> ReadKey(const Json& jwk) {
  if (!jwk.contains("kty")) {
    return absl::InvalidArgumentError("JSON with no \"kty\", so not a JWK; use the key's file");
  }
  if (jwk["kty"] != "RSA") {
    return absl::InvalidArgumentError("not an RSA key: its \"kty\" is not RSA; use an RSA key");
  }
  if (!jwk.contains("d")) {
    return absl::InvalidArgumentError("a public key, with no \"d\"; use the private key's file");
  }
  if (jwk.contains("oth")) {
    return absl::InvalidArgumentError("a multi-prime key; generate one with two primes");
  }

  SecretBytes n, e;
  PrivateNumbers numbers;
  for (const auto& [name, number] : {std::pair{"n", &n},
                                     {"e", &e},
                                     {"d", &numbers.d},
                                     {"p", &numbers.p},
                                     {"q", &numbers.q},
                                     {"dp", &numbers.dp},
                                     {"dq", &numbers.dq},
                                     {"qi", &numbers.q_inverse}}) {
    if (absl::Status status = ReadNumber(jwk, name, *number); !status.ok()) return status;
  }
  absl::StatusOr<PublicKey> public_key = PublicKey::Create(n, e);
  if (!public_key.ok()) return public_key.status();
  return PrivateKey::Create(*std::move(public_key), std::move(numbers));
}

}  // namespace

absl::StatusOr<std::shared_ptr<const PrivateKey>> ParseJwk(std::string_view text) {
  if (text.size() > kMaxJwkSize) {
    return absl::InvalidArgumentError("a JWK has at most 64 KiB; keep only the key's members");
  }
  // The parser's own message would quote the key.
  const Json json =
      Json::parse(text, nullptr, /*allow_exceptions=*/false, /*ignore_comments=*/true);
  if (json.is_discarded()) {
    return absl::InvalidArgumentError(
        "a JWK that is damaged or truncated, so not valid JSON; copy it again");
  }
  const auto set = json.find("keys");
  if (set == json.end()) return ReadKey(json);
  if (!set->is_array() || set->size() != 1) {
    return absl::InvalidArgumentError(
        "a JWK set must hold exactly one key; give each a file of its own");
  }
  return ReadKey(set->front());
}

}  // namespace stampede
