#pragma once

#include <optional>
#include <string_view>

#include "base/secret_bytes.h"

namespace stampede {

// Undoes what environment variables, secret stores and Windows do to a key of any format, in any
// order: UTF-16, a byte-order mark, quotation marks, backslash escapes and base64.
SecretBytes Unwrap(ByteView contents);

// In either alphabet, with or without padding and whitespace. Leaves no copy unwiped.
std::optional<SecretBytes> FromBase64(std::string_view text);

}  // namespace stampede
