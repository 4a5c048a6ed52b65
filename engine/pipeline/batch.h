// A batch as the kernels see it.
#pragma once

#include <cstdint>

#include "engine/arithmetic/limbs.h"
#include "engine/lanes/portable.h"

namespace stampede::engine {

// Fresh for each batch. The two travel together, so a stale seed shows as a stale nonce.
struct alignas(16) BatchHeader {
  uint32_t blinding_seed[8];
  uint64_t nonce;
};

// Items that the power kernel runs together, in as many blocks as a key has primes.
struct Tile {
  int32_t first, count;
};

// Pointers are to device memory. A block is a big-endian number of `block_words`.
struct BatchArguments {
  const BatchHeader* header;
  const Tile* tiles;
  const void* const* keys;  // Each item's KeyRecord.
  const uint32_t* inputs;   // Each item's block.
  uint32_t* partials;       // Between the kernels: each item's limbs modulo each prime.
  uint32_t* outputs;        // Each item's block; zero if its check failed.
  uint64_t* seals;          // Each item's seal; zero if its check failed.
  const void* tables;       // The arithmetic's public constants.
  void* scratch;            // Each block's own; left zeroed.
  int32_t items;
  int32_t primes;        // Of each key.
  int32_t block_words;   // A multiple of 16.
  int32_t public_steps;  // The longest schedule of any item's public exponent.
  int32_t secret_steps;  // Of kQuotient's schedule, which the size class fixes.
};

// A seal ties a result to the batch, key and input that the device really used, and to the count of
// primes that passed its check. That exposes a stale buffer or a reused key slot. It guards against
// faults, not against an adversary. It is NH, the universal hash of UMAC, with each word offset by
// a pad of its own.
class Sealer {
 public:
  Sealer() = default;
  HOST_DEVICE Sealer(uint64_t nonce, uint64_t fingerprint)
      : sum_(nonce + fingerprint), input_pad_(Low(nonce)), output_pad_(High(nonce)) {}

  // Takes word `index` of the input's block and of the output's, in any order.
  HOST_DEVICE void Add(uint32_t index, uint32_t input, uint32_t output) {
    sum_ += uint64_t{input + input_pad_ + index * 0x9e3779b9} *
            (output + output_pad_ + index * 0x85ebca6b);
  }

  // Never zero.
  HOST_DEVICE uint64_t Seal(uint32_t primes_checked) const {
    const uint64_t sum = sum_ + primes_checked;
    return sum + static_cast<uint64_t>(sum == 0);
  }

 private:
  uint64_t sum_;
  uint32_t input_pad_, output_pad_;
};

}  // namespace stampede::engine
