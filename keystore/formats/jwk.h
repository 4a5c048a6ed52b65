#pragma once

#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/secret_bytes.h"
#include "keystore/formats/key_file.h"

// Keys in JSON. The parser's memory is wiped.

namespace stampede {

// The private key in a JSON Web Key (RFC 7518, 6.3), or in a set of one. INVALID_ARGUMENT gives the
// cause and the remedy, and quotes nothing from `text`.
absl::StatusOr<KeyFile> ParseJwk(std::string_view text);

// The `private_key` of a Google service account's file, which is PEM. Nothing for any other text.
std::optional<SecretBytes> ServiceAccountKey(std::string_view text);

}  // namespace stampede
