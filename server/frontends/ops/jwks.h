#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "keystore/snapshot.h"

namespace stampede {

struct Jwks {
  std::string json;  // A JWK Set (RFC 7517, 5).
  std::string etag;  // In quotes. Depends on `json` alone, so replicas agree.
};

// The enabled versions of a signing key whose policy publishes it, less those whose PSS parameters
// suit no `alg`. Any other name gives one and the same NOT_FOUND.
absl::StatusOr<Jwks> JwksOf(const Snapshot& keys, std::string_view name);

}  // namespace stampede
