#pragma once

#include <array>
#include <cstdint>

#include "base/secret_bytes.h"

namespace stampede {

using Sha256Digest = std::array<uint8_t, 32>;

// Takes no lock, allocates nothing, and leaves no copy of `bytes` behind.
Sha256Digest Sha256(ByteView bytes);

}  // namespace stampede
