// Arithmetic in one channel of the residue number system. bounds.h proves that its lazy steps never
// overflow. Residues are secret; moduli are public.
#pragma once

#include <cstdint>

#include "engine/arithmetic/limbs.h"
#include "engine/lanes/portable.h"

namespace stampede::engine::gpu::rns {

struct alignas(8) Modulus {
  uint32_t value;
  uint32_t negated_inverse;  // -1 / value mod 2^32.
};

// Returns t / 2^32 mod m. Requires: t + 2^32 * m < 2^64.  Ensures: result < t / 2^32 + m.
HOST_DEVICE uint32_t Redc(uint64_t t, Modulus m) {
  return High(t + uint64_t{Low(t) * m.negated_inverse} * m.value);
}

// Returns x - m, or x if that would be negative.
HOST_DEVICE uint32_t SubtractIfFits(uint32_t x, uint32_t m) {
#ifdef __CUDA_ARCH__
  return __viaddmin_u32(x, 0 - m, x);
#else
  return x - Mask::IfZero(High(uint64_t{x} - m)).Keep(m);
#endif
}

// Returns x * y / 2^32 mod m, fully reduced. Requires: y < m.
HOST_DEVICE uint32_t MultiplyReduced(uint32_t x, uint32_t y, Modulus m) {
  return SubtractIfFits(Redc(uint64_t{x} * y, m), m.value);
}

// A residue as low + high * radix, where each matrix has a radix of its own. A matrix holds its
// entries so, with two bytes for each part, and therefore its products come out so.
struct TwoParts {
  // For a radix of 2^32 modulo m.
  HOST_DEVICE uint64_t AsDoubleWord() const { return uint64_t{high} << 32 | low; }

  // Returns a congruent word, for a radix just above m / 2^15.
  HOST_DEVICE uint32_t Fold(uint32_t radix, uint32_t minus_m) const {
    return low + high * radix + (high >> 15) * minus_m;
  }

  uint32_t low, high;
};

// Divides by a public radix from 2^15 + 1 to 2^16, in constant time.
struct Divider {
  static constexpr Divider By(uint32_t radix) {
    return {radix, Low((uint64_t{1} << 47) / radix + 1)};
  }

  // Requires: x < 2^31. The reciprocal's error then adds under 2^-16, which is at most 1 / radix.
  HOST_DEVICE TwoParts Split(uint32_t x) const {
    const uint32_t high = High(uint64_t{x} * reciprocal) >> 15;
    return {x - high * radix, high};
  }

  uint32_t radix, reciprocal;
};

}  // namespace stampede::engine::gpu::rns
