#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "rsa/hash.h"
#include "rsa/padding.h"
#include "rsa/pss_restrictions.h"
#include "rsa/purpose.h"

namespace stampede {

// A value of `alg` in a JWK or a policy: RFC 7518's, and those that WebCrypto registered.
struct JoseAlgorithm {
  const char* name;
  Purpose purpose;
  Padding padding;
  std::optional<Hash> hash;
};

inline constexpr std::array<JoseAlgorithm, 11> kJoseAlgorithms = {{
    {"RS256", Purpose::kSign, Padding::kPkcs1v15, Hash::kSha256},
    {"RS384", Purpose::kSign, Padding::kPkcs1v15, Hash::kSha384},
    {"RS512", Purpose::kSign, Padding::kPkcs1v15, Hash::kSha512},
    {"PS256", Purpose::kSign, Padding::kPss, Hash::kSha256},
    {"PS384", Purpose::kSign, Padding::kPss, Hash::kSha384},
    {"PS512", Purpose::kSign, Padding::kPss, Hash::kSha512},
    {"RSA1_5", Purpose::kDecrypt, Padding::kPkcs1v15, std::nullopt},
    {"RSA-OAEP", Purpose::kDecrypt, Padding::kOaep, Hash::kSha1},
    {"RSA-OAEP-256", Purpose::kDecrypt, Padding::kOaep, Hash::kSha256},
    {"RSA-OAEP-384", Purpose::kDecrypt, Padding::kOaep, Hash::kSha384},
    {"RSA-OAEP-512", Purpose::kDecrypt, Padding::kOaep, Hash::kSha512},
}};

// Whether a key with the PSS OID can sign as `algorithm` asks, which is with one hash throughout
// and a salt as long as that hash.
inline bool SuitsJose(const PssRestrictions& pss, const JoseAlgorithm& algorithm) {
  if (algorithm.padding != Padding::kPss) return false;
  const Hash hash = *algorithm.hash;
  return pss.Mgf1Hash(hash) == hash && pss.Check(Padding::kPss, hash, DigestSize(hash)).ok();
}
// The same, for any algorithm.
inline bool SuitsJose(const PssRestrictions& pss) {
  return std::ranges::any_of(
      kJoseAlgorithms, [&](const JoseAlgorithm& algorithm) { return SuitsJose(pss, algorithm); });
}

}  // namespace stampede
