#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/openssl.h"
#include "server/auth/jwt/token.h"

namespace stampede::jwt {

// An issuer's public keys (RFC 7517). Immutable, so thread-safe.
class JwkSet {
 public:
  // Passes over the keys that cannot verify a token, as the RFC asks.
  static absl::StatusOr<JwkSet> Parse(std::string_view text);

  bool empty() const { return keys_.empty(); }
  // Whether some key has the token's `kid`, if it has one, and suits its algorithm.
  bool HasKeyFor(const Token& token) const;
  // UNAUTHENTICATED unless such a key signed it, and they are few.
  absl::Status Verify(const Token& token) const;
  // Whether it verifies all that `other` does.
  bool Covers(const JwkSet& other) const;

 private:
  struct Key {
    bool Suits(const Token& token) const;

    std::string kid, algorithm;  // Either may be empty.
    std::string curve;           // Empty for RSA.
    EvpKey key;
  };

  std::vector<Key> keys_;
};

}  // namespace stampede::jwt
