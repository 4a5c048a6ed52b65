#pragma once

#include <string_view>

#include "base/secret_bytes.h"
#include "base/sha256.h"

namespace stampede {

// An access file's `token_sha256`, which is all that a server keeps of a bearer token.
using TokenHash = Sha256Digest;

inline TokenHash HashToken(std::string_view token) { return Sha256(AsBytes(token)); }

}  // namespace stampede
