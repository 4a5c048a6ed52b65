#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/auth/grants.h"
#include "server/auth/rules.h"

namespace stampede {

// Finds callers' grants under one set of rules. UNAUTHENTICATED says why there are none, and holds
// none of the caller's text. Thread-safe.
class Authenticator {
 public:
  explicit Authenticator(std::span<const Rule> rules) : rules_(rules) {}

  // `authorization` is that header's value.
  absl::StatusOr<std::shared_ptr<const Grants>> ByToken(std::string_view authorization) const;

  // `pem` has been verified by a handshake, perhaps long before `now`.
  absl::StatusOr<std::shared_ptr<const Grants>> ByCertificate(std::string_view pem,
                                                              absl::Time now) const;

 private:
  // Parsing a certificate costs far more than all the rest of a call, so the result is kept.
  struct alignas(64) CacheShard {
    std::mutex mutex;
    absl::flat_hash_map<std::string, std::shared_ptr<const Grants>> by_pem;
  };

  // Null if the certificate has no name.
  std::shared_ptr<const Grants> GrantsOf(std::string_view pem) const;
  std::shared_ptr<const Grants> Parse(std::string_view pem) const;

  const Rules rules_;
  mutable std::array<CacheShard, 16> cache_;
};

}  // namespace stampede
