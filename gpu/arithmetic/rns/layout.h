// The constants of RNS Montgomery multiplication, as they lie in device memory.
// docs/arithmetic.md derives them. M and N are the products of bases A and B, and base B holds
// sigma = 2^32 / M times a number.
#pragma once

#include <cstdint>

#include "engine/arithmetic/ring.h"
#include "engine/lanes/portable.h"
#include "gpu/arithmetic/rns/bounds.h"
#include "gpu/arithmetic/rns/channel.h"

namespace stampede::engine::gpu::rns {

// A public or secret right operand with four rows and four columns for each channel.
template <int kSteps, int kSlots>
struct Matrix {
  // A channel's four columns land in the lane that holds the channel, so a product's output is
  // already where the next one wants its input.
  HOST_DEVICE void Set(int row, int channel, TwoParts entry) {
    UNROLL for (int i = 0; i < 4; ++i) {
      tiles[row / kStepBytes][2 * (channel / 4) + i / 2]
          .bytes[row / 16 % 2][2 * (channel % 4) + i % 2][row % 16] =
          static_cast<uint8_t>((i < 2 ? entry.low : entry.high) >> (8 * (i % 2)));
    }
  }

  MatrixTile tiles[kSteps][2 * kSlots];
};

// For primes of up to 32 * kPrimeLimbs bits.
template <int kPrimeLimbs>
struct Layout {
  static constexpr int kLimbs = kPrimeLimbs;

  // Lane t of a quad holds channel 4 * slot + t of each base.
  static constexpr int kSlots = (32 * kLimbs + 20 + 119) / 120;
  static constexpr int kChannels = 4 * kSlots;
  static constexpr int kSteps = (kSlots + 1) / 2;

  // Beta joins the second extension's input as one more channel. An odd count of slots leaves room
  // for it in the last step; otherwise base B gives up its last channel.
  static constexpr int kChannelsB = kChannels - (kSlots + 1) % 2;
  using Bounds = rns::Bounds<32 * kLimbs, kChannels, kChannelsB>;
  static constexpr uint32_t kRadixA = Bounds::kA.fold_radix(), kRadixB = Bounds::kB.fold_radix();

  static constexpr int kLoadSteps = 2 * kLimbs * 4 / kStepBytes;
  static constexpr int kStoreSlots = kLimbs / 4 + 1;  // A value has one limb more than a prime.

  using Extension = Matrix<kSteps, kSlots>;

  // A residue for each channel. lanes[t] lists lane t's slots of base A, then of base B, in pairs.
  struct Residues {
    HOST_DEVICE uint32_t& At(int t, int word) { return lanes[t][word / 2].at[word % 2]; }
    HOST_DEVICE uint32_t At(int t, int word) const { return lanes[t][word / 2].at[word % 2]; }

    WordPair lanes[4][kSlots];
  };

  // What every multiplication reads.
  struct Extensions {
    Extension a_to_b;  // In kRadixB. A block with one key builds its own, in each channel's wrap.
    Extension b_to_a;  // In kRadixA.
    MatrixTile fractions[kSteps];  // Gives beta, to every lane of a quad.
  };
  struct alignas(16) Moduli {
    Modulus at[2 * kSlots][4];  // By word and lane, as in Residues.
    uint32_t negated[2 * kSlots][4];
  };

  // Public, and the same for every key.
  struct Tables {
    Extensions extensions;
    Moduli moduli;
    Matrix<kLoadSteps, 2 * kSlots> from_bytes;  // 2^32 times each byte's weight, in kRadixA.
    Matrix<kSteps, kStoreSlots> to_limbs;       // In radix 2^16.
    // The factors of a_to_b: byte b of channel i stands for byte_weights[i][b] * M / m_i, and
    // cofactors[i][j] is 2^64 * M / m_i mod n_j.
    uint32_t byte_weights[kChannels][4];
    uint32_t cofactors[kChannels][kChannels];
    Divider wraps[kChannels];  // By 2^32 mod n_j.
  };

  // Secret.
  struct alignas(16) Prime {
    uint32_t limbs[kLimbs];
    Residues factors;  // -2^32 / p in A, and p * sigma^2 in B.
    Residues constants[kRingConstants];
    uint32_t negated_inverse;  // -1 / p mod 2^32.
  };
};

}  // namespace stampede::engine::gpu::rns
