#pragma once

#include <algorithm>
#include <cstdint>

#include "engine/lanes/portable.h"
#include "engine/pipeline/batch.h"
#include "engine/pipeline/block_memory.h"
#include "engine/pipeline/chacha.h"
#include "engine/pipeline/key_record.h"
#include "engine/pipeline/program.h"

namespace stampede::engine {

// The first kernel: the blinded half-size exponentiations, from `inputs` to `halves`. Blocks 2t and
// 2t + 1 share tile t: one takes p and the other q or, with kBothPrimes, each takes half the items.
template <class RingType>
struct PowerKernel {
  using Ring = RingType;
  using Record = KeyRecord<typename Ring::Prime, Ring::kLimbs, Ring::kEntries, Ring::kWindowBits>;
  static constexpr int kLimbs = Ring::kLimbs;
  static constexpr int kItemsPerTeam = Ring::kRows;
  static constexpr int kRowsPerItem = Ring::kBothPrimes ? 2 : 1;
  static constexpr bool kBrief = false;

  struct TeamScratch {
    typename Ring::Scratch ring;
    alignas(16) uint32_t blinders[Ring::kRows][2 * kLimbs];
  };

  // A team's rows. Those past the tile's end repeat its last item and drop their results.
  struct Rows {
    using Half = typename Record::Half;

    HOST_DEVICE bool live(int row) const { return first + row / kRowsPerItem < end; }
    HOST_DEVICE int item(int row) const { return live(row) ? first + row / kRowsPerItem : end - 1; }
    HOST_DEVICE int side(int row) const { return Ring::kBothPrimes ? row % 2 : block_side; }
    HOST_DEVICE const Half& half(int row) const {
      return static_cast<const Record*>(batch.keys[item(row)])->halves[side(row)];
    }
    HOST_DEVICE const uint32_t* source(Source which, int row) const {
      return which == kInput ? batch.inputs + item(row) * 2 * kLimbs : scratch.blinders[row];
    }
    HOST_DEVICE uint32_t* result(Result /*which*/, int row) const {
      return live(row) ? batch.halves + (2 * item(row) + side(row)) * kLimbs
                       : scratch.blinders[row];
    }
    HOST_DEVICE int steps(Exponent exponent) const {
      if (exponent == kQuotient) return Record::kQuotientSteps;
      return exponent == kDivisor ? kDivisorSteps : batch.public_steps;
    }

    const BatchArguments& batch;
    TeamScratch& scratch;
    int block_side, first, end;
  };

  static HOST_DEVICE void RunBlock(const typename Ring::Block& block, const BatchArguments& batch) {
    static constexpr Program kProgram = BlindedPower(Ring::kEntries, Ring::kWindowBits != 0);
    const auto& tables = *static_cast<const typename Ring::Tables*>(batch.tables);
    Tile tile = batch.tiles[block.index() / 2];
    const int side = block.index() % 2;
    const auto& prime = static_cast<const Record*>(batch.keys[tile.first])->halves[side].prime;
    if constexpr (Ring::kBothPrimes) tile = HalfOf(tile, side);

    WithBlockMemory<Ring, TeamScratch>(
        block, tables, prime, batch.scratch, kRowsPerItem * tile.count,
        [&](const typename Ring::Team& team, TeamScratch& scratch) {
          const Rows rows = {batch, scratch, side,
                             tile.first + team.index() * Ring::kRows / kRowsPerItem,
                             tile.first + tile.count};
          Ring::ForEachRow(team, [&](int row) {
            DrawBlinder(*batch.header, 2 * rows.item(row) + rows.side(row), scratch.blinders[row]);
          });
          Run<Ring>(kProgram, block, team, rows);
        });
  }

 private:
  // Cuts between teams, so the second half may be empty.
  static HOST_DEVICE Tile HalfOf(Tile tile, int half) {
    const int cut =
        std::min(tile.count, (tile.count + Ring::kRows - 1) / Ring::kRows * Ring::kRows / 2);
    return half == 0 ? Tile{tile.first, cut} : Tile{tile.first + cut, tile.count - cut};
  }

  // 511 random bits and a one: never zero, and below every prime.
  static HOST_DEVICE void DrawBlinder(const BatchHeader& header, int counter, uint32_t* block) {
    Limbs<2 * kLimbs> words = {};
    ChaCha20(header.blinding_seed, counter, words.at + 2 * kLimbs - kChaChaWords);
    words.at[2 * kLimbs - 1] |= SwapBytes(1);
    words.Store(block);
  }
};

}  // namespace stampede::engine
