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

// Adds one part of each row's block, times the row's weight for that part, to x.
template <class Layout, class Team, class WordsOf, class WeightOf>
HOST_DEVICE void AddPart(const Team& team, const typename Layout::Tables& tables, bool first,
                         const WordsOf& words_of, const WeightOf& weight_of,
                         SpreadNumbers<Team::kLanes, Layout::kSlots>& x) {
  constexpr int kSteps = Layout::kLoadSteps;
  struct Weights {
    const typename Layout::Residues* at[2];
  };
  typename Team::template PerLane<Fragment> bytes[kSteps];
  typename Team::template PerLane<Weights> weights;
  team.ForEachLane([&](int lane) {
    UNROLL for (int r = 0; r < 2; ++r) {
      const uint32_t* words = words_of(RowOf(lane, r)) + lane % 4;
      UNROLL for (int i = 0; i < 2 * kSteps; ++i) bytes[i / 2][lane].at[2 * (i % 2) + r] =
          words[4 * i];
      weights[lane].at[r] = &weight_of(RowOf(lane, r));
    }
  });
  // So many words wait for memory together.
  constexpr int kWords = Layout::kSlots == 6 || Layout::kSlots == 9 ? 3
                         : Layout::kLimbs < 64                      ? 2
                                                                    : 1;
  struct Channel {
    Modulus m;
    WordPair weight, total;
  };
  ROLLED for (int word = 0; word < 2 * Layout::kSlots; word += kWords) {
    typename Team::template PerLane<Channel> channels[kWords];
    team.ForEachLane([&](int lane) {
      UNROLL for (int i = 0; i < kWords; ++i) {
        channels[i][lane] = {tables.moduli.at[word + i][lane % 4],
                             {{weights[lane].at[0]->At(lane % 4, word + i),
                               weights[lane].at[1]->At(lane % 4, word + i)}},
                             first ? WordPair{} : x.at[word + i][lane]};
      }
    });
    typename Team::template PerLane<ColumnSums<2 * kWords>> sums;
    UNROLL for (int step = 0; step < kSteps; ++step) {
      team.template Multiply<2 * kWords>(
          sums, [&](int lane) { return bytes[step][lane]; }, tables.from_bytes.From(step, word),
          step > 0);
    }
    team.ForEachLane([&](int lane) {
      UNROLL for (int i = 0; i < kWords; ++i) {
        auto& [m, weight, total] = channels[i][lane];
        UNROLL for (int r = 0; r < 2; ++r) {
          const TwoParts sum = sums[lane].Channel(i, r);
          const uint32_t part = Redc(uint64_t{sum.high} * Layout::kRadixA + sum.low, m);
          total.at[r] =
              SubtractIfFits(total.at[r] + MultiplyReduced(part, weight.at[r], m), m.value);
        }
        x.at[word + i][lane] = total;
      }
    });
  }
}

// x = M^2 times the big-endian number of `words` at block_of(row), modulo the row's prime. It is a
// sum of products, which only a multiplication by 1 makes as small as other values.
template <class Layout, class Team, class BlockOf, class PrimeOf>
HOST_DEVICE void FromBytes(const Team& team, const typename Layout::Tables& tables, int words,
                           const BlockOf& block_of, const PrimeOf& prime_of,
                           SpreadNumbers<Team::kLanes, Layout::kSlots>& x) {
  ROLLED for (int part = 0; words > 0; ++part) {
    words -= Layout::kPartLimbs;
    AddPart<Layout>(
        team.Anew(), tables, part == 0, [&](int row) { return block_of(row) + words; },
        [&](int row) -> const auto& { return prime_of(row).part_weights[part]; }, x);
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
        &tables.for_lanes.b_to_a.fractions[step], step > 0);
  }
  UNROLL_BY(Layout::kLimbs < 64 ? 3 : 1) for (int slot = 0; slot < Layout::kStoreSlots; ++slot) {
    typename Team::template PerLane<ColumnSums<2>> sums;
    UNROLL for (int step = 0; step < Layout::kSteps; ++step) {
      team.template Multiply<2>(
          sums,
          [&](int lane) { return StepWithBeta<Layout>(x[lane], fractions[lane], lane, step); },
          tables.to_limbs.From(step, slot), step > 0);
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
