#include "keystore/formats/jwk.h"

#include <cstddef>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/secret_json.h"
#include "keystore/formats/spelling.h"
#include "rsa/key_completion.h"

namespace stampede {
namespace {

namespace json = boost::json;

// Room for the longest key and a chain of certificates.
constexpr size_t kMaxJsonSize = 64 << 10;

absl::Status ReadNumber(const json::value& jwk, const char* name, SecretBytes& number) {
  const json::value* member = Member(jwk, name);
  if (member == nullptr) return absl::OkStatus();
  std::optional<SecretBytes> bytes = FromBase64(TextOf(member));
  if (!member->is_string() || !bytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("the JWK is damaged: \"", name, "\" is not base64; export it again"));
  }
  number = *std::move(bytes);
  return absl::OkStatus();
}

KeyMarks ReadMarks(const json::value& jwk) {
  KeyMarks marks;
  if (const json::value* operations = Member(jwk, "key_ops")) {
    const auto lists = [&](std::string_view name) {
      if (!operations->is_array()) return TextOf(operations) == name;
      return std::ranges::any_of(operations->get_array(),
                                 [&](const json::value& item) { return TextOf(&item) == name; });
    };
    marks.signs = lists("sign");
    marks.decrypts = lists("decrypt") || lists("unwrapKey");
  }
  if (const std::string_view use = TextOf(Member(jwk, "use")); !use.empty()) {
    marks.signs &= use == "sig";
    marks.decrypts &= use == "enc";
  }
  if (const std::string_view alg = TextOf(Member(jwk, "alg")); !alg.empty()) {
    marks.NarrowToAlgorithm(alg);
  }
  return marks;
}

absl::StatusOr<KeyFile> ReadKey(const json::value& jwk) {
  if (Member(jwk, "kty") == nullptr) {
    return absl::InvalidArgumentError("JSON with no \"kty\", so not a JWK; use the key's file");
  }
  if (TextOf(Member(jwk, "kty")) != "RSA") {
    return absl::InvalidArgumentError("not an RSA key: its \"kty\" is not RSA; use an RSA key");
  }
  if (Member(jwk, "d") == nullptr) {
    return absl::InvalidArgumentError("a public key, with no \"d\"; use the private key's file");
  }
  if (Member(jwk, "n") == nullptr || Member(jwk, "e") == nullptr) {
    return absl::InvalidArgumentError("the JWK lacks \"n\" or \"e\"; export it whole");
  }

  ListedNumbers numbers;
  absl::Status status;
  for (const auto& [name, number] : {std::pair{"n", &numbers.n},
                                     {"e", &numbers.e},
                                     {"d", &numbers.d},
                                     {"p", &numbers.p},
                                     {"q", &numbers.q},
                                     {"dp", &numbers.dp},
                                     {"dq", &numbers.dq},
                                     {"qi", &numbers.q_inverse}}) {
    status.Update(ReadNumber(jwk, name, *number));
  }
  if (const json::value* others = Member(jwk, "oth")) {
    if (!others->is_array()) {
      return absl::InvalidArgumentError("the JWK is damaged: \"oth\" is no list; export it again");
    }
    for (const json::value& other : others->get_array()) {
      auto& [prime, exponent, coefficient] = numbers.others.emplace_back();
      status.Update(ReadNumber(other, "r", prime));
      status.Update(ReadNumber(other, "d", exponent));
      status.Update(ReadNumber(other, "t", coefficient));
    }
  }
  if (!status.ok()) return status;
  auto key = CompleteKey(numbers);
  if (!key.ok()) return key.status();
  return KeyFile{.key = *std::move(key), .marks = ReadMarks(jwk)};
}

}  // namespace

absl::StatusOr<KeyFile> ParseJwk(std::string_view text) {
  if (text.size() > kMaxJsonSize) {
    return absl::InvalidArgumentError("a JWK has at most 64 KiB; keep only the key's members");
  }
  const json::value root = ParseSecretJson(text);
  if (root.is_null()) {
    return absl::InvalidArgumentError(
        "a JWK that is damaged or truncated, so not valid JSON; copy it again");
  }
  const json::value* set = Member(root, "keys");
  if (set == nullptr) return ReadKey(root);
  if (!set->is_array() || set->get_array().size() != 1) {
    return absl::InvalidArgumentError(
        "a JWK set must hold exactly one key; give each a file of its own");
  }
  return ReadKey(set->get_array().front());
}

std::optional<SecretBytes> ServiceAccountKey(std::string_view text) {
  if (text.size() > kMaxJsonSize) return std::nullopt;
  const json::value root = ParseSecretJson(text);
  const std::string_view pem = TextOf(Member(root, "private_key"));
  if (pem.empty() || Member(root, "kty") != nullptr) return std::nullopt;
  return SecretBytes(pem.begin(), pem.end());
}

}  // namespace stampede
