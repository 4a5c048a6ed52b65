// The ring (../ring.h) of every method that holds a number as digits. It converts and keeps the
// window table, so that a method only multiplies:
//
//   Format               How it holds a team's numbers; see format.h.
//   kRadixBits           Its products are divided by 2^kRadixBits.
//   Shared, Tables       A team's shared memory, and public constants. Either may be Nothing.
//   Method(context)      Reads what it needs of each row's Prime.
//   Multiply(x, y)       x = x * y / 2^kRadixBits mod p. It takes numbers below p and its own
//   Square(x)            results, which need not be fully reduced.
//   kReduceBlock         Optional: a faster ReduceBlock.
#pragma once

#include <cstdint>

#include "engine/arithmetic/limbs.h"
#include "engine/arithmetic/ring.h"
#include "engine/lanes/portable.h"
#include "engine/positional/format.h"
#include "engine/positional/prime.h"

namespace stampede::engine::positional {

struct Nothing {};

// What a method is made from.
template <class Method, class PrimeOf>
struct Context {
  using Format = typename Method::Format;

  // Reads one of each row's PrimeNumbers.
  HOST_DEVICE void Read(int which, typename Format::Number& x) const {
    Format::Read(team, [&](int row) { return prime_of(row).at[which]; }, x);
  }
  HOST_DEVICE const uint32_t* negated_inverse(int lane) const {
    return prime_of(lane / Format::kGroup).at[kNegatedInverse];
  }

  const typename Format::Team& team;
  typename Method::Shared& shared;
  const typename Method::Tables& tables;
  const PrimeOf& prime_of;
};

// Sets `limbs` to block / 2^(32 * (words - kLimbs)) mod p, fully reduced, on one lane.
// Requires: that quotient of the big-endian block is below p, and kLimbs divides `words`.
template <int kLimbs>
HOST_DEVICE void ReduceBlock(const uint32_t* block, int words, const Prime<kLimbs>& prime,
                             uint32_t* limbs) {
  const auto p = Limbs<kLimbs>::Load(prime.value());
  const uint32_t negated_inverse = prime.at[kNegatedInverse][0];
  auto window = Limbs<kLimbs>::Load(block + words - kLimbs).Reversed();
  uint32_t top = 0;
  ROLLED for (int word = words - kLimbs - 1; word >= 0; --word) {
    const uint64_t entering = uint64_t{SwapBytes(block[word])} + top;
    const uint64_t last = entering + window.AddProduct(p, window.at[0] * negated_inverse);
    window.ShiftDown(Low(last));
    top = High(last);
  }
  window.ReduceOnce(top, prime.value());
  window.Store(limbs);
}

// With kFixedWindowBits of 0 the table has one entry, which is all that the check needs.
template <class BlockType, class Method, int kFixedWindowBits>
class Ring {
  using Format = typename Method::Format;
  using Storage = typename Format::Storage;

 public:
  using Block = BlockType;
  using Team = typename Block::Team;
  using Tables = typename Method::Tables;
  using Codes = positional::Codes;
  template <class T>
  using PerLane = PerLaneOf<Team, T>;

  static constexpr int kLimbs = Format::kLimbs, kPartLimbs = kLimbs;
  static constexpr int kWindowBits = kFixedWindowBits;
  static constexpr int kEntries = 1 << kWindowBits;
  static constexpr bool kOneKey = false, kMixesPrimes = true;
  static constexpr int kRows = Team::kLanes / Format::kGroup;
  static constexpr int kCodes = 1;
  using Prime = positional::Prime<kLimbs>;

  struct alignas(16) Shared {
    typename Method::Shared teams[Block::kTeams];
  };

  struct Scratch {
    typename Storage::Stored table[kEntries], saved;
    alignas(16) uint32_t words[kRows][2 * kLimbs];
    typename Storage::Digit digits[Team::kLanes * Format::kDigits];
  };

  static HOST_DEVICE int RowOfCode(int lane, int /*code*/) { return lane / Format::kGroup; }

  static HOST_DEVICE void Prepare(const Block& /*block*/, const Tables& /*tables*/,
                                  const Prime& /*prime*/) {}

  // Calls body(row) once for each row, each on a lane of its own.
  template <class Body>
  static HOST_DEVICE void ForEachRow(const Team& team, const Body& body) {
    team.ForEachLane([&](int lane) {
      if (lane % Format::kGroup == 0) body(lane / Format::kGroup);
    });
    team.Sync();
  }

  template <class PrimeOf>
  HOST_DEVICE Ring(const Block& block, const Team& team, const Tables& tables, Scratch& scratch,
                   const PrimeOf& prime_of)
      : team_(team),
        scratch_(scratch),
        method_(Context<Method, PrimeOf>{
            team, static_cast<Shared*>(block.shared())->teams[team.index()], tables, prime_of}) {}

  template <class BlockOf, class PrimeOf>
  HOST_DEVICE void Load(int words, const BlockOf& block_of, const PrimeOf& prime_of) {
    team_.Sync();  // After any earlier reading of `words`.
    ForEachRow(team_,
               [&](int row) { Reduce(block_of(row), words, prime_of(row), scratch_.words[row]); });
    Format::Read(team_.Anew(), [&](int row) { return scratch_.words[row]; }, x_);
  }

  template <class PrimeOf>
  HOST_DEVICE void LoadConstant(int constant, const PrimeOf& prime_of) {
    Format::Read(team_.Anew(), [&](int row) { return prime_of(row).at[constant]; }, x_);
  }

  HOST_DEVICE void Keep(int entry) { Storage::Stash(team_, x_, scratch_.table[entry]); }
  HOST_DEVICE void Save() { Storage::Stash(team_, x_, scratch_.saved); }
  HOST_DEVICE void Restore() { Storage::Fetch(team_, scratch_.saved, x_); }

  HOST_DEVICE void Square() { method_.Square(x_); }

  HOST_DEVICE void Multiply(const PerLane<Codes>& codes) {
    typename Format::Number y;
    Storage::template Pick<kEntries>(team_, scratch_.table, codes, x_, y);
    method_.Multiply(x_, y);
  }

  template <class LimbsOf, class PrimeOf>
  HOST_DEVICE void Store(const LimbsOf& limbs_of, const PrimeOf& prime_of) {
    team_.ForEachLane([&](int lane) {
      UNROLL for (int j = 0; j < Format::kDigits; ++j) {
        scratch_.digits[lane * Format::kDigits + j] = Storage::Get(x_, lane, j);
      }
    });
    x_ = {};
    team_.Sync();
    ForEachRow(team_, [&](int row) {
      Format::ToBlock(&scratch_.digits[row * Format::kGroup * Format::kDigits],
                      scratch_.words[row]);
      Reduce(scratch_.words[row], 2 * kLimbs, prime_of(row), limbs_of(row));
    });
  }

 private:
  static HOST_DEVICE void Reduce(const uint32_t* block, int words, const Prime& prime,
                                 uint32_t* limbs) {
    if constexpr (requires { Method::kReduceBlock; }) {
      Method::kReduceBlock(block, words, prime, limbs);
    } else {
      ReduceBlock(block, words, prime, limbs);
    }
  }

  Team team_;
  Scratch& scratch_;
  Method method_;
  typename Format::Number x_ = {};
};

}  // namespace stampede::engine::positional
