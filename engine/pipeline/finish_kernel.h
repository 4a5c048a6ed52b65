#pragma once

#include <cstdint>

#include "engine/arithmetic/limbs.h"
#include "engine/lanes/portable.h"
#include "engine/pipeline/batch.h"
#include "engine/pipeline/block_memory.h"
#include "engine/pipeline/program.h"

namespace stampede::engine {

// The second kernel: the CRT and the check with e, from `halves` to `outputs` and `seals`. Rows 2i
// and 2i + 1 work on item i, modulo p and q.
template <class RingType, class Record>
struct FinishKernel {
  using Ring = RingType;
  using Team = typename Ring::Team;
  static_assert(!Ring::kOneKey);
  static constexpr int kLimbs = Ring::kLimbs;
  static constexpr int kWords = 2 * kLimbs;
  static constexpr int kItemsPerTeam = Ring::kRows / 2;
  static constexpr bool kBrief = true;

  struct TeamScratch {
    typename Ring::Scratch ring;
    // Of the CRT. Then an item's first holds its input plus one.
    alignas(16) uint32_t terms[Ring::kRows][kWords];
    uint32_t results[Ring::kRows][kReducedSuccessor + 1][kLimbs];
    uint64_t seals[kItemsPerTeam];
    uint32_t mismatches[Ring::kRows];
  };

  // A team's rows. Those past the batch's end check its last input, and release nothing.
  struct Rows {
    using Half = typename Record::Half;

    HOST_DEVICE bool live(int row) const { return first + row / 2 < batch.items; }
    HOST_DEVICE int item(int row) const { return live(row) ? first + row / 2 : batch.items - 1; }
    HOST_DEVICE const Record& key(int row) const {
      return *static_cast<const Record*>(batch.keys[item(row)]);
    }
    HOST_DEVICE const Half& half(int row) const { return key(row).halves[row % 2]; }
    HOST_DEVICE const uint32_t* input(int row) const { return batch.inputs + item(row) * kWords; }
    HOST_DEVICE uint32_t* output(int row) const { return batch.outputs + item(row) * kWords; }
    HOST_DEVICE const uint32_t* source(Source which, int row) const {
      if (!live(row)) return input(row);
      return which == kOutput ? output(row) : scratch.terms[row / 2 * 2];
    }
    HOST_DEVICE uint32_t* result(Result which, int row) const {
      return scratch.results[row][which];
    }
    HOST_DEVICE int steps(Exponent /*public_exponent*/) const { return batch.public_steps; }

    const BatchArguments& batch;
    TeamScratch& scratch;
    int first;
  };

  static HOST_DEVICE void RunBlock(const typename Ring::Block& block, const BatchArguments& batch) {
    static constexpr Program kProgram = Check();
    constexpr int kBlockItems = Ring::Block::kTeams * kItemsPerTeam;
    const auto& tables = *static_cast<const typename Ring::Tables*>(batch.tables);
    const int first = block.index() * kBlockItems;
    const int count = batch.items - first < kBlockItems ? batch.items - first : kBlockItems;
    const auto& prime = static_cast<const Record*>(batch.keys[first])->halves[0].prime;

    WithBlockMemory<Ring, TeamScratch>(
        block, tables, prime, batch.scratch, 2 * count,
        [&](const Team& team, TeamScratch& scratch) {
          const Rows rows = {batch, scratch, first + team.index() * kItemsPerTeam};
          Combine(team, rows);
          Run<Ring>(kProgram, block, team, rows);
          Ring::ForEachRow(team, [&](int row) { scratch.mismatches[row] = Mismatch(rows, row); });
          ForEachItem(team, rows, [&](int row) { Release(rows, row); });
        });
    Clear(block, batch.halves + first * kWords, sizeof(uint32_t) * count * kWords);
  }

 private:
  // Calls body(row) with the first row of each item in the batch.
  template <class Body>
  static HOST_DEVICE void ForEachItem(const Team& team, const Rows& rows, const Body& body) {
    Ring::ForEachRow(team, [&](int row) {
      if (row % 2 == 0 && rows.live(row)) body(row);
    });
  }

  // s = (c^d / q mod p) * q + (c^d / p mod q) * p mod n. Each term is below n.
  static HOST_DEVICE void Combine(const Team& team, const Rows& rows) {
    Ring::ForEachRow(team, [&](int row) {
      if (!rows.live(row)) return;
      const uint32_t* half = rows.batch.halves + (2 * rows.item(row) + row % 2) * kLimbs;
      MultiplyLimbs<kLimbs>(half, rows.half(row).other_prime, rows.scratch.terms[row]);
    });
    ForEachItem(team, rows, [&](int row) {
      rows.batch.seals[rows.item(row)] = 0;
      auto sum = Limbs<kWords>::Load(rows.scratch.terms[row]);
      const uint32_t top = sum.Add(rows.scratch.terms[row + 1]);
      sum.ReduceOnce(top, rows.key(row).modulus);
      const Limbs<kWords> output = sum.Reversed();
      // Sealed before the check reads it, so that damage to the output fails one or the other.
      Sealer sealer(rows.batch.header->nonce, rows.key(row).fingerprint);
      ForEachWordAt<kWords>(rows.input(row),
                            [&](int i, uint32_t word) { sealer.Add(word, output.at[i]); });
      rows.scratch.seals[row / 2] = sealer.Seal();
      output.Store(rows.output(row));

      auto successor = Limbs<kWords>::Load(rows.input(row)).Reversed();
      successor.Increment();
      successor.Reversed().Store(rows.scratch.terms[row]);
    });
  }

  // Zero if s^e + 1 = c + 1 modulo the row's prime.
  static HOST_DEVICE uint32_t Mismatch(const Rows& rows, int row) {
    auto recovered = Limbs<kLimbs>::Load(rows.result(kRecoveredInput, row));
    const uint32_t top = recovered.Increment();
    recovered.ReduceOnce(top, rows.half(row ^ 1).other_prime);
    uint32_t difference = 0;
    ForEachWordAt<kLimbs>(rows.result(kReducedSuccessor, row),
                          [&](int i, uint32_t limb) { difference |= limb ^ recovered.at[i]; });
    return difference;
  }

  // Gives the item its seal if s < n and both halves passed. Otherwise erases s.
  static HOST_DEVICE void Release(const Rows& rows, int row) {
    const uint32_t difference = rows.scratch.mismatches[row] | rows.scratch.mismatches[row + 1];
    auto s = Limbs<kWords>::Load(rows.output(row)).Reversed();
    const Mask passed = Mask::IfZero(difference | (s.IsBelow(rows.key(row).modulus) ^ 1));
    UNROLL for (uint32_t& limb : s.at) limb = passed.Keep(limb);
    s.Reversed().Store(rows.output(row));
    const uint64_t seal = rows.scratch.seals[row / 2];
    rows.batch.seals[rows.item(row)] =
        uint64_t{passed.Keep(High(seal))} << 32 | passed.Keep(Low(seal));
  }
};

}  // namespace stampede::engine
