#include "server/frontends/ops/jwks.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "rsa/hash.h"
#include "rsa/public_key_encoding.h"

namespace stampede {

absl::StatusOr<Jwks> JwksOf(const Snapshot& keys, std::string_view name) {
  const StoredKey* key = keys.Find(name);
  if (key == nullptr || !key->policy.jwks || key->policy.purpose != Purpose::kSign) {
    return absl::NotFoundError("no such key is published");
  }
  auto members = nlohmann::json::array();
  for (const StoredVersion& version : key->versions) {
    if (!version.enabled) continue;
    auto jwk = nlohmann::json::parse(ToJwk(version.key->public_key()));
    jwk["use"] = "sig";
    // Two versions may hold one key, and some verifiers refuse a repeated kid.
    if (std::ranges::count(members, jwk) == 0) members.push_back(std::move(jwk));
  }
  Jwks jwks = {.json = nlohmann::json{{"keys", std::move(members)}}.dump()};
  DigestBuffer buffer;
  const ByteView digest = Digest(Hash::kSha256, AsBytes(jwks.json), buffer);
  jwks.etag = absl::StrCat("\"", absl::WebSafeBase64Escape(AsText(digest)), "\"");
  return jwks;
}

}  // namespace stampede
