#pragma once

#include <cstdint>

#include "base/secret_bytes.h"

namespace stampede::engine::positional {

// Fills a Prime<limbs>, for a method whose products are divided by 2^radix_bits.
// Requires: p is odd, fits, and is coprime to the other prime q.
void MakePrime(ByteView p, ByteView q, int limbs, int radix_bits, void* prime);

}  // namespace stampede::engine::positional
