#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "server/auth/grants.h"
#include "server/auth/grants_cache.h"
#include "server/auth/jwt/issuer.h"
#include "server/auth/rules.h"

namespace stampede {

// Finds callers' grants under one set of rules. `authorization` is that header's value.
// Thread-safe.
class Authenticator {
 public:
  Authenticator(std::span<const Rule> rules, std::span<const std::shared_ptr<jwt::Issuer>> issuers);

  // Nothing for a JWT that ByJwt has not accepted yet.
  std::optional<GrantsOrError> ByToken(std::string_view authorization, absl::Time now) const;
  GrantsOrError ByJwt(std::string_view authorization, absl::Time now) const;

  // `pem` has been verified by a handshake, perhaps long before `now`.
  GrantsOrError ByCertificate(std::string_view pem, absl::Time now) const;

 private:
  // Null if the certificate has no name.
  std::shared_ptr<const Grants> Parse(std::string_view pem) const;

  const Rules rules_;
  absl::flat_hash_map<std::string, std::shared_ptr<jwt::Issuer>> issuers_;
  mutable GrantsCache by_pem_, by_jwt_hash_;
};

}  // namespace stampede
