// How a team holds its numbers as digits, and converts them from and to 32-bit limbs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "engine/arithmetic/limbs.h"
#include "engine/arithmetic/ring.h"
#include "engine/lanes/portable.h"

namespace stampede::engine::positional {

// Each lane's operand code for one multiplication.
struct Codes {
  uint32_t at[1];
};

// Keeps kCount digits of up to 32 bits in each lane's registers.
template <class TeamType, int kCount>
struct InRegisters {
  using Team = TeamType;
  using Digit = uint32_t;
  static constexpr int kDigits = kCount;
  using Number = PerLaneOf<Team, Limbs<kDigits>>;
  // In memory, where a team's lanes reach a digit in one access.
  struct Stored {
    uint32_t at[kDigits][Team::kLanes];
  };

  static HOST_DEVICE Digit Get(const Number& x, int lane, int j) { return x[lane].at[j]; }
  static HOST_DEVICE void Set(Number& x, int lane, int j, Digit digit) { x[lane].at[j] = digit; }

  static HOST_DEVICE void Stash(const Team& team, const Number& x, Stored& to) {
    team.ForEachLane(
        [&](int lane) { UNROLL for (int j = 0; j < kDigits; ++j) to.at[j][lane] = x[lane].at[j]; });
  }

  static HOST_DEVICE void Fetch(const Team& team, const Stored& from, Number& x) {
    team.ForEachLane([&](int lane) {
      UNROLL for (int j = 0; j < kDigits; ++j) x[lane].at[j] = from.at[j][lane];
    });
  }

  // Sets y to the entry that its secret code names or, with none, to x. Reads every entry.
  template <int kEntries>
  static HOST_DEVICE void Pick(const Team& team, const Stored* table,
                               const PerLaneOf<Team, Codes>& codes, const Number& x, Number& y) {
    [[maybe_unused]] constexpr int kEntriesInFlight = std::max(1, 32 / kDigits);
    y = x;
    team.ForEachLane([&](int lane) {
      UNROLL_BY(kEntriesInFlight) for (int entry = 0; entry < kEntries; ++entry) {
        const Mask wanted = Mask::IfEqual(codes[lane].at[0], TimesEntry(entry));
        UNROLL for (int j = 0; j < kDigits; ++j) {
          y[lane].at[j] = wanted.Select(table[entry].at[j][lane], y[lane].at[j]);
        }
      }
    });
  }
};

// A number of kLimbCount limbs lies in kGroupLanes neighbouring lanes, the lowest first, in digits
// that each weigh 2^kDigitBits times the one before.
template <class StorageType, int kLimbCount, int kGroupLanes, int kDigitBits>
struct Format {
  using Storage = StorageType;
  using Team = typename Storage::Team;
  using Number = typename Storage::Number;
  using Digit = typename Storage::Digit;
  static constexpr int kLimbs = kLimbCount, kGroup = kGroupLanes, kDigits = Storage::kDigits;
  static constexpr int kBits = kGroup * kDigits * kDigitBits;
  static_assert(Team::kLanes % kGroup == 0 && kBits >= 32 * kLimbs && kBits <= 64 * kLimbs);

  // limbs_of(row) gives a number's limbs.
  template <class LimbsOf>
  static HOST_DEVICE void Read(const Team& team, const LimbsOf& limbs_of, Number& x) {
    team.ForEachLane([&](int lane) {
      const uint32_t* limbs = limbs_of(lane / kGroup);
      UNROLL for (int j = 0; j < kDigits; ++j) {
        Storage::Set(x, lane, j, DigitAt(limbs, lane % kGroup * kDigits + j));
      }
    });
  }

  // Writes a number's digits, which may exceed their width, as a big-endian block of 2 * kLimbs
  // words. Requires: the number is below 2^kBits.
  static HOST_DEVICE void ToBlock(const Digit* digits, uint32_t* block) {
    Wide pending = 0;
    int bits = 0, next = 0;
    ROLLED for (int word = 2 * kLimbs - 1; word >= 0; --word, bits -= 32, pending >>= 32) {
      ROLLED for (; bits < 32 && next < kGroup * kDigits; bits += kDigitBits) {
        pending += Wide{digits[next++]} << bits;
      }
      block[word] = SwapBytes(static_cast<uint32_t>(pending));
    }
  }

 private:
  using Wide = std::conditional_t<kDigitBits <= 32, uint64_t, unsigned __int128>;

  static HOST_DEVICE Digit DigitAt(const uint32_t* limbs, int index) {
    if constexpr (kDigitBits == 32) return limbs[index];
    const int bit = index * kDigitBits;
    Wide window = 0;
    UNROLL for (int i = 0; i < (kDigitBits + 62) / 32; ++i) {
      if (bit / 32 + i < kLimbs) window |= Wide{limbs[bit / 32 + i]} << (32 * i);
    }
    return static_cast<Digit>(window >> (bit % 32) & ((Wide{1} << kDigitBits) - 1));
  }
};

// Whole limbs, shared out evenly.
template <class Team, int kLimbs, int kGroup>
using LimbFormat = Format<InRegisters<Team, kLimbs / kGroup>, kLimbs, kGroup, 32>;

}  // namespace stampede::engine::positional
