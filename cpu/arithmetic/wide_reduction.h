#pragma once

#include <endian.h>

#include <cstdint>
#include <cstring>

#include "engine/arithmetic/limbs.h"
#include "engine/positional/prime.h"

namespace stampede {

// engine::positional::ReduceBlock on 64-bit words, which takes a quarter of the multiplications.
template <int kLimbs>
void ReduceBlockInWideWords(const uint32_t* block, int words,
                            const engine::positional::Prime<kLimbs>& prime, uint32_t* limbs) {
  using Wide = unsigned __int128;
  constexpr int kWords = kLimbs / 2;
  uint64_t number[engine::kMostPrimes * kWords], p[kWords], negated_inverse = 0;
  std::memcpy(p, prime.value(), sizeof p);
  std::memcpy(&negated_inverse, prime.at[engine::positional::kNegatedInverse],
              sizeof negated_inverse);
  for (int i = 0; i < words / 2; ++i) {
    std::memcpy(&number[i], block + words - 2 * (i + 1), sizeof number[i]);
    number[i] = be64toh(number[i]);
  }

  uint64_t top = 0;
  uint64_t* window = number;
  for (; window != number + words / 2 - kWords; ++window) {
    const uint64_t quotient = window[0] * negated_inverse;
    Wide sum = 0;
#pragma GCC unroll 32
    for (int j = 0; j < kWords; ++j) {
      sum = Wide{quotient} * p[j] + window[j] + (sum >> 64);
      window[j] = static_cast<uint64_t>(sum);
    }
    sum = (sum >> 64) + window[kWords] + top;
    window[kWords] = static_cast<uint64_t>(sum);
    top = static_cast<uint64_t>(sum >> 64);
  }

  engine::Limbs<kLimbs> result;
  std::memcpy(result.at, window, sizeof result.at);
  result.ReduceOnce(engine::Low(top), prime.value());
  result.Store(limbs);
}

}  // namespace stampede
