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

// The first kernel: a blinded exponentiation modulo each prime, from `inputs` to `partials`. A tile
// has a block for each prime. Each takes that prime or, with kMixesPrimes, some of the items.
template <class RingType>
struct PowerKernel {
  using Ring = RingType;
  using Record = KeyRecord<typename Ring::Prime, Ring::kLimbs, Ring::kEntries, Ring::kWindowBits>;
  static constexpr int kLimbs = Ring::kLimbs;
  static constexpr int kItemsPerTeam = Ring::kRows;
  static constexpr bool kBrief = false;

  struct TeamScratch {
    typename Ring::Scratch ring;
    alignas(16) uint32_t blinders[Ring::kRows][kLimbs];
  };

  // A block's work: the items from `first` or, with kMixesPrimes, the partials.
  struct Tasks {
    int block_prime, first, end;
  };

  // A team's rows. Those past the block's last task repeat it and drop their results.
  struct Rows {
    using Share = typename Record::Share;

    HOST_DEVICE bool live(int row) const { return tasks.first + row < tasks.end; }
    HOST_DEVICE int task(int row) const { return live(row) ? tasks.first + row : tasks.end - 1; }
    HOST_DEVICE int item(int row) const {
      return task(row) / (Ring::kMixesPrimes ? batch.primes : 1);
    }
    HOST_DEVICE int prime(int row) const {
      return Ring::kMixesPrimes ? task(row) % batch.primes : tasks.block_prime;
    }
    HOST_DEVICE int partial(int row) const { return item(row) * batch.primes + prime(row); }
    HOST_DEVICE const Share& share(int row) const {
      return static_cast<const Record*>(batch.keys[item(row)])->shares[prime(row)];
    }
    HOST_DEVICE int words(Source which) const {
      return which == kInput ? batch.block_words : Ring::kPartLimbs;
    }
    HOST_DEVICE const uint32_t* source(Source which, int row) const {
      return which == kInput ? batch.inputs + item(row) * batch.block_words : scratch.blinders[row];
    }
    HOST_DEVICE uint32_t* result(Result /*which*/, int row) const {
      return live(row) ? batch.partials + partial(row) * kLimbs : scratch.blinders[row];
    }
    HOST_DEVICE int steps(Exponent exponent) const {
      if (exponent == kQuotient) return batch.secret_steps;
      return exponent == kDivisor ? kDivisorSteps : batch.public_steps;
    }

    const BatchArguments& batch;
    TeamScratch& scratch;
    Tasks tasks;
  };

  static HOST_DEVICE void RunBlock(const typename Ring::Block& block, const BatchArguments& batch) {
    static constexpr Program kProgram = BlindedPower(Ring::kEntries, Ring::kWindowBits != 0);
    const auto& tables = *static_cast<const typename Ring::Tables*>(batch.tables);
    const Tile tile = batch.tiles[block.index() / batch.primes];
    const Tasks tasks = TasksOf(tile, block.index() % batch.primes, batch.primes);
    const auto& key = *static_cast<const Record*>(batch.keys[tile.first]);

    WithBlockMemory<Ring, TeamScratch>(
        block, tables, key.shares[tasks.block_prime].prime, batch.scratch, tasks.end - tasks.first,
        [&](const typename Ring::Team& team, TeamScratch& scratch) {
          Rows rows = {batch, scratch, tasks};
          rows.tasks.first += team.index() * Ring::kRows;
          Ring::ForEachRow(team, [&](int row) {
            DrawBlinder(*batch.header, rows.partial(row), scratch.blinders[row]);
          });
          Run<Ring>(kProgram, block, team, rows);
        });
  }

 private:
  // Mixed tasks are cut between teams, so the last blocks may have none.
  static HOST_DEVICE Tasks TasksOf(Tile tile, int block, int primes) {
    if (!Ring::kMixesPrimes) return {block, tile.first, tile.first + tile.count};
    const int each = (tile.count + Ring::kRows - 1) / Ring::kRows * Ring::kRows;
    const int first = tile.first * primes, all = tile.count * primes;
    return {block, first + std::min(all, block * each), first + std::min(all, (block + 1) * each)};
  }

  // 511 random bits and a one: never zero, and below every prime.
  static HOST_DEVICE void DrawBlinder(const BatchHeader& header, int counter, uint32_t* block) {
    Limbs<Ring::kPartLimbs> words = {};
    ChaCha20(header.blinding_seed, counter, words.at + Ring::kPartLimbs - kChaChaWords);
    words.at[Ring::kPartLimbs - 1] |= SwapBytes(1);
    words.Store(block);
  }
};

}  // namespace stampede::engine
