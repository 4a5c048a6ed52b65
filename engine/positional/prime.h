#pragma once

#include <cstdint>

#include "engine/arithmetic/ring.h"
#include "engine/lanes/portable.h"

namespace stampede::engine::positional {

inline constexpr int kInverseWords = 4;

// What a prime p of up to kLimbs limbs needs beside the ring's constants, with W = 2^(32 * kLimbs).
enum PrimeNumber : uint8_t {
  kModulus = kRingConstants,
  kNegatedInverse,  // -1 / p mod 2^(32 * kInverseWords).
  // Barrett's reduction works modulo m, which is p doubled until W / 2 <= m < W.
  kComplement,  // W - m
  kReciprocal,  // floor(W^2 / m) - W
  kPrimeNumbers,
};

// Secret. Indexed by RingConstant and PrimeNumber.
template <int kLimbs>
struct alignas(16) Prime {
  HOST_DEVICE const uint32_t* value() const { return at[kModulus]; }

  uint32_t at[kPrimeNumbers][kLimbs];
};

}  // namespace stampede::engine::positional
