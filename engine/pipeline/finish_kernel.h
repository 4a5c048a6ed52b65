#pragma once

#include <cstdint>

#include "engine/arithmetic/limbs.h"
#include "engine/lanes/portable.h"
#include "engine/pipeline/batch.h"
#include "engine/pipeline/block_memory.h"
#include "engine/pipeline/program.h"

namespace stampede::engine {

// The second kernel: the CRT and the check with e, from `partials` to `outputs` and `seals`. A row
// has one item, and checks it modulo each prime in turn.
template <class RingType, class Record>
struct FinishKernel {
  using Ring = RingType;
  using Team = typename Ring::Team;
  static_assert(!Ring::kOneKey);
  static constexpr int kLimbs = Ring::kLimbs;
  static constexpr int kItemsPerTeam = Ring::kRows;
  static constexpr bool kBrief = true;

  // Starts zeroed.
  struct alignas(16) RowScratch {
    uint32_t sum[kMostPrimes * kLimbs + 4];    // Of the CRT, in limbs.
    uint32_t successor[kMostPrimes * kLimbs];  // The input plus one, as a block.
    uint32_t results[kReducedSuccessor + 1][kLimbs];
    Sealer sealer;
    uint32_t primes_passed;
  };
  struct TeamScratch {
    typename Ring::Scratch ring;
    RowScratch rows[Ring::kRows];
  };

  // A team's rows. Those past the batch's end check its last input, and release nothing.
  struct Rows {
    using Share = typename Record::Share;

    HOST_DEVICE bool live(int row) const { return first + row < batch.items; }
    HOST_DEVICE int item(int row) const { return live(row) ? first + row : batch.items - 1; }
    HOST_DEVICE const Record& key(int row) const {
      return *static_cast<const Record*>(batch.keys[item(row)]);
    }
    HOST_DEVICE const Share& share(int row) const { return key(row).shares[prime]; }
    HOST_DEVICE const uint32_t* input(int row) const {
      return batch.inputs + item(row) * batch.block_words;
    }
    HOST_DEVICE uint32_t* output(int row) const {
      return batch.outputs + item(row) * batch.block_words;
    }
    HOST_DEVICE int words(Source /*which*/) const { return batch.block_words; }
    HOST_DEVICE const uint32_t* source(Source which, int row) const {
      if (!live(row)) return input(row);
      return which == kOutput ? output(row) : scratch.rows[row].successor;
    }
    HOST_DEVICE uint32_t* result(Result which, int row) const {
      return scratch.rows[row].results[which];
    }
    HOST_DEVICE int steps(Exponent /*public_exponent*/) const { return batch.public_steps; }

    const BatchArguments& batch;
    TeamScratch& scratch;
    int first, prime;
  };

  static HOST_DEVICE void RunBlock(const typename Ring::Block& block, const BatchArguments& batch) {
    static constexpr Program kProgram = Check();
    constexpr int kBlockItems = Ring::Block::kTeams * kItemsPerTeam;
    const auto& tables = *static_cast<const typename Ring::Tables*>(batch.tables);
    const int first = block.index() * kBlockItems;
    const int count = batch.items - first < kBlockItems ? batch.items - first : kBlockItems;
    const auto& prime = static_cast<const Record*>(batch.keys[first])->shares[0].prime;

    WithBlockMemory<Ring, TeamScratch>(
        block, tables, prime, batch.scratch, count, [&](const Team& team, TeamScratch& scratch) {
          Rows rows = {batch, scratch, first + team.index() * kItemsPerTeam, 0};
          ForEachItem(team, rows, [&](int row) { Combine(rows, row), Reduce(rows, row); });
          ROLLED for (; rows.prime < batch.primes; ++rows.prime) {
            Run<Ring>(kProgram, block, team, rows);
            ForEachItem(team, rows, [&](int row) { Compare(rows, row); });
          }
          ForEachItem(team, rows, [&](int row) { Release(rows, row); });
        });
    const int item_limbs = batch.primes * kLimbs;
    Clear(block, batch.partials + first * item_limbs, sizeof(uint32_t) * count * item_limbs);
  }

 private:
  // A block is worked on in pieces that fit the registers.
  static constexpr int kPieceLimbs = 16;
  using Piece = Limbs<kPieceLimbs>;

  template <class Body>
  static HOST_DEVICE void ForEachItem(const Team& team, const Rows& rows, const Body& body) {
    Ring::ForEachRow(team.Anew(), [&](int row) {
      if (rows.live(row)) body(row);
    });
  }

  // Calls body(a piece's first limb, its first word in a block), from the least significant.
  template <class Body>
  static HOST_DEVICE void ForEachPiece(const BatchArguments& batch, const Body& body) {
    ROLLED for (int limb = 0; limb < batch.block_words; limb += kPieceLimbs) {
      body(limb, batch.block_words - kPieceLimbs - limb);
    }
  }

  // Sums (c^d / q mod p) * q over each prime p and its cofactor q. Each term is below n.
  static HOST_DEVICE void Combine(const Rows& rows, int row) {
    const int primes = rows.batch.primes;
    uint32_t* sum = rows.scratch.rows[row].sum;
    ROLLED for (int prime = 0; prime < primes; ++prime) {
      sum[primes * kLimbs] += AddProductOfLimbs<kLimbs>(
          rows.batch.partials + (rows.item(row) * primes + prime) * kLimbs,
          rows.key(row).shares[prime].cofactor, (primes - 1) * kLimbs, sum);
    }
  }

  // Writes the sum modulo n as the output. It is sealed before the check reads it, so that damage
  // to it fails one or the other.
  static HOST_DEVICE void Reduce(const Rows& rows, int row) {
    const BatchArguments& batch = rows.batch;
    RowScratch& own = rows.scratch.rows[row];
    const uint32_t* n = rows.key(row).modulus;
    uint32_t quotient = 0;
    ROLLED for (int times = 1; times < batch.primes; ++times) {
      uint32_t owed = 0, borrow = 0;
      ForEachPiece(batch, [&](int limb, int /*word*/) {
        Piece::Load(own.sum + limb).SubtractMultiple(n + limb, times, owed);
      });
      SubtractLimb(own.sum[batch.block_words], owed, borrow);
      quotient += borrow ^ 1;
    }

    batch.seals[rows.item(row)] = 0;
    Sealer sealer(batch.header->nonce, rows.key(row).fingerprint);
    uint32_t owed = 0, carry = 1;
    ForEachPiece(batch, [&](int limb, int word) {
      Piece s = Piece::Load(own.sum + limb);
      const Piece input = Piece::Load(rows.input(row) + word);
      s.SubtractMultiple(n + limb, quotient, owed);
      const Piece output = s.Reversed();
      UNROLL for (int i = 0; i < kPieceLimbs; ++i) sealer.Add(word + i, input.at[i], output.at[i]);
      output.Store(rows.output(row) + word);

      Piece successor = input.Reversed();
      carry = successor.AddWord(carry);
      successor.Reversed().Store(own.successor + word);
    });
    own.sealer = sealer;
  }

  // Counts the row's prime if s^e + 1 = c + 1 modulo it.
  static HOST_DEVICE void Compare(const Rows& rows, int row) {
    auto recovered = Limbs<kLimbs>::Load(rows.result(kRecoveredInput, row));
    const uint32_t top = recovered.Increment();
    recovered.ReduceOnce(top, rows.share(row).prime.value());
    uint32_t difference = 0;
    ForEachWordAt<kLimbs>(rows.result(kReducedSuccessor, row),
                          [&](int i, uint32_t limb) { difference |= limb ^ recovered.at[i]; });
    rows.scratch.rows[row].primes_passed += Mask::IfZero(difference).Keep(1);
  }

  // Gives the item its seal if s < n and every prime passed. Otherwise erases s.
  static HOST_DEVICE void Release(const Rows& rows, int row) {
    const RowScratch& own = rows.scratch.rows[row];
    uint32_t* output = rows.output(row);
    uint32_t below = 0;
    ForEachPiece(rows.batch, [&](int limb, int word) {
      Piece::Load(output + word)
          .Reversed()
          .SubtractMultiple(rows.key(row).modulus + limb, 1, below);
    });
    const Mask passed = Mask::IfZero((own.primes_passed ^ rows.batch.primes) | (below ^ 1));
    ForEachPiece(rows.batch, [&](int /*limb*/, int word) {
      Piece piece = Piece::Load(output + word);
      UNROLL for (uint32_t& bits : piece.at) bits = passed.Keep(bits);
      piece.Store(output + word);
    });
    const uint64_t seal = own.sealer.Seal(own.primes_passed);
    rows.batch.seals[rows.item(row)] =
        uint64_t{passed.Keep(High(seal))} << 32 | passed.Keep(Low(seal));
  }
};

}  // namespace stampede::engine
