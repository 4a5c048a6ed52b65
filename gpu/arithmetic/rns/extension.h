// Base extension as a matrix product: numbers as left operands, and channels out of column sums.
#pragma once

#include <cstdint>
#include <type_traits>

#include "engine/lanes/portable.h"
#include "gpu/arithmetic/rns/channel.h"

namespace stampede::engine::gpu::rns {

// A lane's share of two numbers: at[word][row], with base A's slots and then base B's.
template <int kSlots>
struct Number {
  uint32_t at[2 * kSlots][2];
};

// A quad of lanes holds two rows.
HOST_DEVICE int RowOf(int lane, int r) { return lane / 4 * 2 + r; }

// A lane's share of a matrix product with kTiles tiles.
template <int kTiles>
struct ColumnSums {
  HOST_DEVICE uint32_t Part(int tile, int r) const {
    return at[4 * tile + 2 * r] + (at[4 * tile + 2 * r + 1] << 8);
  }
  HOST_DEVICE TwoParts Channel(int slot, int r) const {
#ifdef __CUDA_ARCH__
    // The carry is always zero. It moves the first addition off the multiplier, the busiest pipe.
    const uint32_t* d = at + 8 * slot + 2 * r;
    TwoParts sum;
    asm("mad.lo.cc.u32 %0, %3, 256, %2; madc.lo.u32 %1, %5, 256, %4;"
        : "=&r"(sum.low), "=r"(sum.high)
        : "r"(d[0]), "r"(d[1]), "r"(d[4]), "r"(d[5]));
    return sum;
#else
    return {Part(2 * slot, r), Part(2 * slot + 1, r)};
#endif
  }

  uint32_t at[4 * kTiles];
};

// One step of a base, as a left operand. `base` is the word of its first slot. `zero` fills what
// is past its last: as a literal, it would be written to its register after wgmma's fence.
template <class Layout>
HOST_DEVICE Fragment StepOf(const Number<Layout::kSlots>& x, int base, int step,
                            uint32_t zero = 0) {
  Fragment fragment;
  UNROLL for (int i = 0; i < 4; ++i) {
    const int slot = 2 * step + i / 2;
    fragment.at[i] = slot < Layout::kSlots ? x.at[base + slot][i % 2] : zero;
  }
  return fragment;
}

// One step of base B followed by beta, the number of times that its bytes' sum wraps around N.
// `fractions` is base B's product with the matrix of that name; only the last step reads it.
template <class Layout>
HOST_DEVICE Fragment StepWithBeta(const Number<Layout::kSlots>& x, const ColumnSums<1>& fractions,
                                  int lane, int step) {
  Fragment fragment = StepOf<Layout>(x, Layout::kSlots, step);
  // In a spare slot every lane may offer beta, as the other lanes' rows of the matrix are zero.
  if (step == Layout::kSteps - 1 && (Layout::kSlots % 2 == 1 || lane % 4 == 3)) {
    UNROLL for (int r = 0; r < 2; ++r) fragment.at[2 + r] = fractions.Part(0, r) >> 16;
  }
  return fragment;
}

// Multiplies input(lane, step) by `matrix`, and calls use(lane, slot, r, sum) for each channel. The
// columns are computed in kChunks parts, of which kBuffers are under way at once. Calls
// before_last_step() once, before it first needs the input's last step.
template <class Layout, int kChunks, int kBuffers, class Team, class Matrix, class Input,
          class Hook, class Use>
HOST_DEVICE void Extend(const Team& team, const Matrix& matrix, const Input& input,
                        const Hook& before_last_step, const Use& use) {
  constexpr int kSlots = Layout::kSlots, kWidest = (kSlots + kChunks - 1) / kChunks;
  typename Team::template PerLane<ColumnSums<2 * kWidest>> sums[kChunks];
  const auto start = [&](auto chunk) {
    constexpr int kChunk = decltype(chunk)::value;
    constexpr int kFirst = kChunk * kSlots / kChunks, kEnd = (kChunk + 1) * kSlots / kChunks;
    team.BeginProducts();
    UNROLL for (int step = 0; step < Layout::kSteps; ++step) {
      if (kChunk == 0 && step == Layout::kSteps - 1) before_last_step();
      team.template MultiplyAsync<2 * (kEnd - kFirst)>(
          sums[kChunk], [&](int lane) { return input(lane, step); }, matrix.From(step, kFirst),
          step > 0);
    }
    team.CommitProducts();
  };
  Unrolled<(kBuffers <= kChunks ? kBuffers - 1 : kChunks)>(start);
  Unrolled<kChunks>([&](auto chunk) {
    constexpr int kChunk = decltype(chunk)::value, kAhead = kChunk + kBuffers - 1;
    constexpr int kFirst = kChunk * kSlots / kChunks, kEnd = (kChunk + 1) * kSlots / kChunks;
    if constexpr (kAhead < kChunks) start(std::integral_constant<int, kAhead>());
    constexpr int kPending = (kAhead < kChunks ? kAhead : kChunks - 1) - kChunk;
    team.template AwaitProducts<kPending, 2 * (kEnd - kFirst)>(sums[kChunk]);
    team.ForEachLane([&](int lane) {
      UNROLL for (int slot = kFirst; slot < kEnd; ++slot) {
        UNROLL for (int r = 0; r < 2; ++r) {
          use(lane, slot, r, sums[kChunk][lane].Channel(slot - kFirst, r));
        }
      }
    });
  });
}

// Builds the first extension's matrix with a prime's factors multiplied in.
template <class Layout, class Block, class Matrix>
HOST_DEVICE void FoldPrime(const Block& block, const typename Layout::Tables& tables,
                           const typename Layout::Prime& prime, Matrix& matrix) {
  constexpr int kInputs = 8 * Layout::kSteps;  // Base A's channels, padded to whole steps.
  block.ParallelFor(kInputs * Layout::kChannels, [&](int index) {
    const int i = index % kInputs, j = index / kInputs, word_j = Layout::kSlots + j / 4;
    const Divider wrap = tables.wraps[j];
    TwoParts entries[4] = {};
    if (i < Layout::kChannels) {
      const Modulus m = tables.moduli.at[i / 4][i % 4], n = tables.moduli.at[word_j][j % 4];
      const uint32_t scale =
          MultiplyReduced(tables.cofactors[i][j], prime.factors.At(j % 4, word_j), n);
      UNROLL for (int byte = 0; byte < 4; ++byte) {
        const uint32_t weight =
            MultiplyReduced(tables.byte_weights[i][byte], prime.factors.At(i % 4, i / 4), m);
        entries[byte] = wrap.Split(MultiplyReduced(weight, scale, n));
      }
    }
    matrix.SetRows(i, j, entries);
  });
}

}  // namespace stampede::engine::gpu::rns
