#include "server/frontends/ops/jwks.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "keystore/jose.h"
#include "rsa/hash.h"
#include "rsa/public_key_encoding.h"

namespace stampede {
namespace {

// A JWK cannot carry PSS parameters, so a verifier would reject what such a key signs.
bool IsPublished(const StoredVersion& version) {
  return version.enabled && (!version.pss || SuitsJose(*version.pss));
}

// Those with which any published version that has this `kid` may sign.
std::set<std::string_view> AlgorithmsOf(const StoredKey& key, const std::string& kid) {
  std::set<std::string_view> names;
  for (const StoredVersion& version : key.versions) {
    if (version.kid != kid || !IsPublished(version)) continue;
    const auto allows = [&](auto value) {
      return key.policy.Allows(value) && version.Allows(value);
    };
    for (const JoseAlgorithm& algorithm : kJoseAlgorithms) {
      if (algorithm.purpose == Purpose::kSign && allows(algorithm.padding) &&
          allows(*algorithm.hash) && (!version.pss || SuitsJose(*version.pss, algorithm))) {
        names.insert(algorithm.name);
      }
    }
  }
  return names;
}

}  // namespace

absl::StatusOr<Jwks> JwksOf(const Snapshot& keys, std::string_view name) {
  const StoredKey* key = keys.Find(name);
  if (key == nullptr || !key->policy.jwks || key->policy.purpose != Purpose::kSign) {
    return absl::NotFoundError("no such key is published");
  }
  auto members = nlohmann::json::array();
  std::set<std::string_view> kids;
  for (const StoredVersion& version : key->versions) {
    if (!IsPublished(version)) continue;
    auto jwk = nlohmann::json::parse(ToJwk(version.public_key()));
    jwk["use"] = "sig";
    if (const auto algorithms = AlgorithmsOf(*key, version.kid); algorithms.size() == 1) {
      jwk["alg"] = *algorithms.begin();
    }
    for (const Bytes& der : version.certificates) {
      jwk["x5c"].push_back(absl::Base64Escape(AsText(der)));
    }
    // Two versions may hold one key, and some verifiers refuse a repeated kid.
    if (kids.insert(version.kid).second) members.push_back(std::move(jwk));
  }
  Jwks jwks = {.json = nlohmann::json{{"keys", std::move(members)}}.dump()};
  DigestBuffer buffer;
  const ByteView digest = Digest(Hash::kSha256, AsBytes(jwks.json), buffer);
  jwks.etag = absl::StrCat("\"", absl::WebSafeBase64Escape(AsText(digest)), "\"");
  return jwks;
}

}  // namespace stampede
