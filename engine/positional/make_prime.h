#pragma once

#include <cstdint>

#include "base/secret_bytes.h"

namespace stampede::engine::positional {

struct Widths {
  int limbs;       // Of a prime.
  int radix_bits;  // The method's products are divided by 2 to this power.
  int primes;      // A block has so many times a prime's limbs.
};

// Fills a Prime<limbs>. Requires: p is odd, and fits.
void MakePrime(ByteView p, ByteView cofactor_inverse, Widths widths, void* prime);

}  // namespace stampede::engine::positional
