#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/token_hash.h"
#include "server/auth/grants.h"
#include "server/auth/jwt/token.h"

namespace stampede {

struct JwtClaims {
  bool operator==(const JwtClaims&) const = default;

  std::string issuer, audience, subject;
};

struct Rule {
  bool names_a_certificate() const { return !token && !jwt; }

  std::string identity;  // With a token or a JWT, only a name for logs and quotas.
  std::optional<TokenHash> token;
  std::optional<JwtClaims> jwt;
  std::vector<std::string> keys;
  std::vector<Permission> permissions;
  absl::Time expiry = absl::InfiniteFuture();
  uint32_t max_rate = Quota::kAnyRate;
};

// An access file's rules, merged by caller. Immutable.
class Rules {
 public:
  // Rules that share a token, or a JWT's issuer and subject, share an identity.
  explicit Rules(std::span<const Rule> rules);

  // Null if no rule has the token.
  std::shared_ptr<const Grants> ForToken(const TokenHash& token) const;
  // What the rules give to a verified JWT, for any of its audiences. Null if nothing.
  std::shared_ptr<const Grants> ForJwt(const jwt::Token& token) const;

  // What the rules give to any of a verified certificate's names, of which there is at least one.
  // URIs match exactly and DNS names in any letter case, and neither can pass for the other.
  std::shared_ptr<const Grants> ForCertificate(std::span<const std::string> uris,
                                               std::span<const std::string> dns_names,
                                               absl::Time expiry) const;

 private:
  uint32_t MaxRateOf(const std::string& identity) const;

  using KeysByName = absl::flat_hash_map<std::string, std::shared_ptr<Grants::Keys>>;
  struct JwtSubject {
    std::string identity;
    KeysByName by_audience;
  };

  // By issuer and subject.
  absl::flat_hash_map<std::pair<std::string, std::string>, JwtSubject> by_jwt_;
  absl::flat_hash_map<TokenHash, std::shared_ptr<const Grants>> by_token_;
  absl::flat_hash_map<std::string, uint32_t> max_rates_;  // By identity, as Grants have it.
  KeysByName by_uri_;
  KeysByName by_dns_name_;  // In lower case.
};

}  // namespace stampede
