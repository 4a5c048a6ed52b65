#pragma once

#include "base/secret_bytes.h"

namespace stampede {

// `contents` less any byte-order mark, and in UTF-8 if it was UTF-16, as Windows saves text.
// Without a mark, UTF-16 is known by starting with two ASCII characters. Other bytes stay as they
// are.
SecretBytes AsUtf8(ByteView contents);

}  // namespace stampede
