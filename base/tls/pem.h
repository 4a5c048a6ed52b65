#pragma once

#include <string_view>

#include "base/secret_bytes.h"

namespace stampede {

// Undoes what editors, pasting and `cat` do to PEM, and OpenSSL does not forgive: indents, blank
// lines, odd or lost line ends, and byte-order marks where files were joined.
SecretBytes TidyPem(std::string_view text);

}  // namespace stampede
