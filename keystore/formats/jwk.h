#pragma once

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "rsa/private_key.h"

namespace stampede {

// The private key in a JSON Web Key (RFC 7518, 6.3), or in a set of one. Only `kty` and the numbers
// count. INVALID_ARGUMENT gives the cause and the remedy, and quotes nothing from `text`.
absl::StatusOr<std::shared_ptr<const PrivateKey>> ParseJwk(std::string_view text);

}  // namespace stampede
