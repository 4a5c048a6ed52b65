#pragma once

#include <cstdint>

#include "engine/lanes/portable.h"

namespace stampede::engine {

inline constexpr int kChaChaWords = 16;

// One block of ChaCha20 (RFC 8439) with a zero nonce, so a key must serve one batch only.
HOST_DEVICE void ChaCha20(const uint32_t* key, uint32_t counter, uint32_t* block) {
  uint32_t start[kChaChaWords] = {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574};
  UNROLL for (int i = 0; i < 8; ++i) start[4 + i] = key[i];
  start[12] = counter;

  uint32_t x[kChaChaWords];
  UNROLL for (int i = 0; i < kChaChaWords; ++i) x[i] = start[i];
  const auto mix = [&](int sum, int addend, int target, int rotation) {
    x[sum] += x[addend];
    x[target] ^= x[sum];
    x[target] = x[target] << rotation | x[target] >> (32 - rotation);
  };
  ROLLED for (int round = 0; round < 20; round += 2) {
    UNROLL for (int quarter = 0; quarter < 8; ++quarter) {
      const int a = quarter % 4, slant = quarter / 4;  // Four columns, then four diagonals.
      const int b = 4 + (a + slant) % 4, c = 8 + (a + 2 * slant) % 4, d = 12 + (a + 3 * slant) % 4;
      mix(a, b, d, 16), mix(c, d, b, 12), mix(a, b, d, 8), mix(c, d, b, 7);
    }
  }
  UNROLL for (int i = 0; i < kChaChaWords; ++i) block[i] = x[i] + start[i];
}

}  // namespace stampede::engine
