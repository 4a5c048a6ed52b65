// A key as it lies in device memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/arithmetic/ring.h"

namespace stampede::engine {

// A schedule raises a number to a power in steps that all look alike: starting from one, each step
// multiplies by the accumulator itself or by an odd power from the window table, as its operand
// code says. The last step comes first in memory. Zeros after the first step only square the one,
// so any longer count of steps gives the same result.
//
// With fixed windows a is 1, the table holds every power, and each step of kQuotient begins with a
// window's squares.
enum Exponent : uint8_t {
  kPublic,    // e
  kBlinding,  // e - 1
  kDivisor,   // A small secret a.
  kQuotient,  // (d - 1) / a mod (p - 1), with the a that makes this schedule shortest.
};

inline constexpr int kMaxPublicSteps = 68;  // 34 bits, all set.
inline constexpr int kDivisorSteps = 13;

// With a table of 2, 3, 4 or 5 entries, a random exponent needs a multiplication for every 3, 3.5,
// 4 or 4.25 bits. This is a little above that mean, so the best of many divisors fits; see
// schedule.h.
constexpr int QuotientSteps(int bits, int entries) {
  return bits + 4 * bits / (entries <= 4 ? 8 + 2 * entries : 12 + entries) + 2;
}

// Secret, apart from the modulus and the fingerprint. `Prime` is the ring's own constants.
template <class Prime, int kPrimeLimbs, int kTableEntries, int kFixedWindowBits = 0>
struct KeyRecord {
  static constexpr int kLimbs = kPrimeLimbs, kEntries = kTableEntries;
  static constexpr int kWindowBits = kFixedWindowBits;

  // The length of kQuotient's schedule.
  static constexpr int SecretSteps(int prime_bits) {
    return kWindowBits == 0 ? QuotientSteps(prime_bits, kEntries)
                            : (prime_bits - 1) / kWindowBits + 1;
  }
  // A record ends with its last share.
  static constexpr size_t Bytes(int primes) {
    return sizeof(KeyRecord) - (kMostPrimes - primes) * sizeof(Share);
  }

  // What belongs to one prime.
  struct Share {
    Prime prime;
    uint32_t cofactor[(kMostPrimes - 1) * kLimbs];  // The product of the others.
    // Exponent i's schedule starts at i * kMaxPublicSteps.
    uint8_t schedules[kQuotient * kMaxPublicSteps + SecretSteps(32 * kLimbs)];
  };

  uint32_t modulus[kMostPrimes * kLimbs];
  uint64_t fingerprint;  // Differs between any two records that a process loads.
  Share shares[kMostPrimes];
};

}  // namespace stampede::engine
