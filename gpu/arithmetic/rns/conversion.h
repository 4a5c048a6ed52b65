// Into and out of the residue number system. Both ways are products with public matrices, read from
// global memory. Branches and addresses depend on the layout alone.
#pragma once

#include <cstdint>

#include "engine/arithmetic/limbs.h"
#include "engine/lanes/portable.h"
#include "gpu/arithmetic/rns/channel.h"
#include "gpu/arithmetic/rns/extension.h"

namespace stampede::engine::gpu::rns {

// Every lane's Number, in memory.
template <int kLanes, int kSlots>
struct SpreadNumbers {
  WordPair at[2 * kSlots][kLanes];
};

// x = the big-endian number of 2 * kLimbs words at block_of(row).
template <class Layout, class Team, class BlockOf>
HOST_DEVICE void FromBytes(const Team& team, const typename Layout::Tables& tables,
                           const BlockOf& block_of,
                           SpreadNumbers<Team::kLanes, Layout::kSlots>& x) {
  constexpr int kSteps = Layout::kLoadSteps;
  typename Team::template PerLane<Fragment> bytes[kSteps];
  team.ForEachLane([&](int lane) {
    UNROLL for (int r = 0; r < 2; ++r) {
      const uint32_t* words = block_of(RowOf(lane, r)) + lane % 4;
      UNROLL for (int i = 0; i < 2 * kSteps; ++i) bytes[i / 2][lane].at[2 * (i % 2) + r] =
          words[4 * i];
    }
  });
  UNROLL_BY(Layout::kLimbs < 64 ? 3 : 1) for (int word = 0; word < 2 * Layout::kSlots; ++word) {
    // Alternate steps go to separate sums, as one would overflow.
    typename Team::template PerLane<ColumnSums<2>> sums[2];
    UNROLL for (int step = 0; step < kSteps; ++step) {
      team.template Multiply<2>(
          sums[step % 2], [&](int lane) { return bytes[step][lane]; },
          &tables.from_bytes.tiles[step][2 * word], step >= 2);
    }
    team.ForEachLane([&](int lane) {
      UNROLL for (int r = 0; r < 2; ++r) {
        const TwoParts even = sums[0][lane].Channel(0, r), odd = sums[1][lane].Channel(0, r);
        const uint64_t high = uint64_t{even.high} + odd.high;
        x.at[word][lane].at[r] =
            Redc(high * Layout::kRadixA + even.low + odd.low, tables.moduli.at[word][lane % 4]);
      }
    });
  }
}

// A row's number on its way out: for each limb, a sum in radix 2^16 whose carry is still to move
// up.
template <class Layout>
struct alignas(16) Unpropagated {
  uint32_t parts[2 * 4 * Layout::kStoreSlots];
};

// Fills rows[row] with x, modulo 2^(32 * (kLimbs + 1)).
template <class Layout, class Team, class Numbers>
HOST_DEVICE void ToLimbSums(const Team& team, const typename Layout::Tables& tables,
                            const Numbers& x, Unpropagated<Layout>* rows) {
  typename Team::template PerLane<ColumnSums<1>> fractions;
  UNROLL for (int step = 0; step < Layout::kSteps; ++step) {
    team.template Multiply<1>(
        fractions, [&](int lane) { return StepOf<Layout>(x[lane], Layout::kSlots, step); },
        &tables.extensions.fractions[step], step > 0);
  }
  UNROLL_BY(Layout::kLimbs < 64 ? 3 : 1) for (int slot = 0; slot < Layout::kStoreSlots; ++slot) {
    typename Team::template PerLane<ColumnSums<2>> sums;
    UNROLL for (int step = 0; step < Layout::kSteps; ++step) {
      team.template Multiply<2>(
          sums,
          [&](int lane) { return StepWithBeta<Layout>(x[lane], fractions[lane], lane, step); },
          &tables.to_limbs.tiles[step][2 * slot], step > 0);
    }
    team.ForEachLane([&](int lane) {
      UNROLL for (int r = 0; r < 2; ++r) {
        const TwoParts sum = sums[lane].Channel(0, r);
        uint32_t* parts = rows[RowOf(lane, r)].parts + 2 * (4 * slot + lane % 4);
        parts[0] = sum.low, parts[1] = sum.high;
      }
    });
  }
}

// Returns v / 2^32 mod p, for the v in `row`. Requires: v < 2^32 * p.
template <class Layout>
HOST_DEVICE Limbs<Layout::kLimbs> Propagate(const Unpropagated<Layout>& row,
                                            const typename Layout::Prime& prime) {
  // One Montgomery step: v + quotient * p ends in a zero limb, and the rest of it is below 2p.
  const uint64_t quotient = (row.parts[0] + (row.parts[1] << 16)) * prime.negated_inverse;
  auto result =
      Limbs<Layout::kLimbs>::Load(prime.limbs);  // Each limb of p gives way to the result's.
  uint64_t v = 0, sum = 0;
  ForEachWordAt<2 * (Layout::kLimbs + 2)>(row.parts, [&](int index, uint32_t part) {
    const int i = index / 2;
    v = index % 2 == 0 ? uint64_t{High(v)} + part : v + (uint64_t{part} << 16);
    if (index % 2 == 0 || i > Layout::kLimbs) return;
    sum = (i < Layout::kLimbs ? quotient * result.at[i] : 0) + Low(v) + High(sum);
    if (i > 0) result.at[i - 1] = Low(sum);
  });
  result.ReduceOnce(High(sum), prime.limbs);
  return result;
}

}  // namespace stampede::engine::gpu::rns
