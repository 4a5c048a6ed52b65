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
template <class Tiles, int kSteps, int kSlots>
struct Matrix {
  HOST_DEVICE void Set(int row, int channel, TwoParts entry) {
    UNROLL for (int i = 0; i < 4; ++i) At(row, channel, i) = ByteOf(entry, i);
  }
  // The same for the four rows of one input, whose bytes are neighbours.
  HOST_DEVICE void SetRows(int input, int channel, const TwoParts* entries) {
    UNROLL for (int i = 0; i < 4; ++i) {
      uint32_t word = 0;
      UNROLL for (int row = 0; row < 4; ++row) word |= uint32_t{ByteOf(entries[row], i)}
                                                       << (8 * row);
      reinterpret_cast<AnyWord&>(At(4 * input, channel, i)) = word;
    }
  }

  HOST_DEVICE const Tiles* From(int step, int slot) const {
    return &tiles[step][2 * slot / Tiles::kTiles];
  }

  Tiles tiles[kSteps][2 * kSlots / Tiles::kTiles];

 private:
  using AnyWord __attribute__((may_alias)) = uint32_t;

  static HOST_DEVICE uint8_t ByteOf(TwoParts entry, int i) {
    return static_cast<uint8_t>((i < 2 ? entry.low : entry.high) >> (8 * (i % 2)));
  }
  // A channel's four columns land in the lane that holds the channel, so a product's output is
  // already where the next one wants its input.
  HOST_DEVICE uint8_t& At(int row, int channel, int i) {
    constexpr int kColumns = 8 * Tiles::kTiles;
    const int column = 16 * (channel / 4) + 8 * (i / 2) + 2 * (channel % 4) + i % 2;
    return tiles[row / kStepBytes][column / kColumns].At(row % kStepBytes, column % kColumns);
  }
};

// For primes of up to kPrimeBits bits.
template <int kPrimeBits>
struct Layout {
  static constexpr int kBits = kPrimeBits;
  static constexpr int kLimbs = (kBits + 255) / 256 * 8;
  // A block enters in parts, each no longer than a prime, and at most kMostPrimes of them.
  static constexpr int kPartLimbs = kBits / 512 * 16;

  // Lane t of a quad holds channel 4 * slot + t of each base.
  static constexpr int kSlots = (kBits + 20 + 119) / 120;
  static constexpr int kChannels = 4 * kSlots;
  static constexpr int kSteps = (kSlots + 1) / 2;

  // Beta joins the second extension's input as one more channel. An odd count of slots leaves room
  // for it in the last step; otherwise base B gives up its last channel.
  static constexpr int kChannelsB = kChannels - (kSlots + 1) % 2;
  using Bounds = rns::Bounds<kBits, 32 * kPartLimbs, kChannels, kChannelsB>;
  static constexpr uint32_t kRadixA = Bounds::kA.fold_radix(), kRadixB = Bounds::kB.fold_radix();

  static constexpr int kLoadSteps = kPartLimbs * 4 / kStepBytes;
  static constexpr int kStoreSlots = kLimbs / 4 + 1;  // A value has one limb more than a prime.

  template <class Tiles>
  using Extension = Matrix<Tiles, kSteps, kSlots>;

  // A residue for each channel. lanes[t] lists lane t's slots of base A, then of base B, in pairs.
  struct Residues {
    HOST_DEVICE uint32_t& At(int t, int word) { return lanes[t][word / 2].at[word % 2]; }
    HOST_DEVICE uint32_t At(int t, int word) const { return lanes[t][word / 2].at[word % 2]; }

    WordPair lanes[4][kSlots];
  };

  // What every multiplication reads.
  template <class Tiles>
  struct Return {
    Extension<Tiles> matrix;       // In kRadixA.
    MatrixTile fractions[kSteps];  // Gives beta, to every lane of a quad.
  };
  template <class Tiles>
  struct Extensions {
    // In kRadixB. A block with one key builds its own, in each channel's wrap.
    Extension<Tiles> a_to_b;
    Return<Tiles> b_to_a;
  };
  struct alignas(16) Moduli {
    Modulus at[2 * kSlots][4];  // By word and lane, as in Residues.
    uint32_t negated[2 * kSlots][4];
  };

  // Public, and the same for every key.
  struct Tables {
    Extensions<MatrixTile> for_wgmma;
    Extensions<LaneTiles> for_lanes;
    Moduli moduli;
    Matrix<LaneTiles, kLoadSteps, 2 * kSlots>
        from_bytes;                                   // 2^64 times a byte's weight, in kRadixA.
    Matrix<LaneTiles, kSteps, kStoreSlots> to_limbs;  // In radix 2^16.
    // The factors of a_to_b: byte b of channel i stands for byte_weights[i][b] * M / m_i, and
    // cofactors[i][j] is 2^64 * M / m_i mod n_j.
    uint32_t byte_weights[kChannels][4];
    uint32_t cofactors[kChannels][kChannels];
    Divider wraps[kChannels];  // By 2^32 mod n_j.
  };

  // Secret.
  struct alignas(16) Prime {
    HOST_DEVICE const uint32_t* value() const { return limbs; }

    uint32_t limbs[kLimbs];
    Residues factors;  // -2^32 / p in A, and p * sigma^2 in B.
    Residues constants[kRingConstants];
    Residues part_weights[kMostPrimes];  // M^2 times the weight of each part of a block, modulo p.
    uint32_t negated_inverse;            // -1 / p mod 2^32.
  };
};

}  // namespace stampede::engine::gpu::rns
