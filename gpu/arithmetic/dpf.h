// Montgomery multiplication in doubles, after Dong, Zheng, Pan, Lin, Jing and Zhao (2017). Digits
// are so short that a whole multiplication's products add up without rounding.
#pragma once

#include <cstdint>

#include "engine/arithmetic/limbs.h"
#include "engine/lanes/portable.h"
#include "engine/positional/format.h"
#include "engine/positional/ring.h"
#include "gpu/arithmetic/group.h"

namespace stampede::engine::positional {

// The radix exceeds 4p, so numbers stay below 2p with no subtraction (Orup).
template <class Team, int kLimbs, int kGroup>
class Dpf {
  static constexpr int kDigitBits = kLimbs <= 32 ? 23 : 22;
  static constexpr int kDigits = (32 * kLimbs + 1) / (kGroup * kDigitBits) + 1;

 public:
  using Format = positional::Format<InRegisters<Team, kDigits>, kLimbs, kGroup, kDigitBits>;
  using Number = typename Format::Number;
  using Shared = Nothing;
  using Tables = Nothing;
  static constexpr int kRadixBits = Format::kBits;

  template <class PrimeOf>
  explicit HOST_DEVICE Dpf(const Context<Dpf, PrimeOf>& context) : group_(context.team) {
    Number p;
    context.Read(kModulus, p);
    p_ = ToDoubles(p);
    group_.ForEachLane([&](int lane) { negated_inverse_[lane] = *context.negated_inverse(lane); });
  }

  HOST_DEVICE void Square(Number& x) const { Multiply(x, x); }
  HOST_DEVICE void Multiply(Number& x, const Number& y) const { Convert(Compute(x, y), x); }

 private:
  struct Doubles {
    double at[kDigits];
  };
  using Sums = PerLaneOf<Team, Doubles>;
  using Word = PerLaneOf<Team, uint32_t>;

  static constexpr uint32_t kBase = uint32_t{1} << kDigitBits;
  // A sum below 2^53 leaves a carry below kCarryBound, and Convert a digit below kDigitBound.
  static constexpr uint64_t kCarryBound = uint64_t{2} << (53 - kDigitBits);
  static constexpr uint64_t kDigitBound = kBase + kCarryBound / kBase + 1;
  static_assert(kRadixBits >= 32 * kLimbs + 2 && kCarryBound <= uint64_t{1} << 32 && kDigits >= 2);
  static_assert(2 * kGroup * kDigits * kDigitBound * kDigitBound + kCarryBound < uint64_t{1} << 53,
                "a sum could be rounded");

  // Through a signed type, since x86 branches to convert an unsigned one.
  static HOST_DEVICE uint64_t ToInteger(double sum) { return static_cast<int64_t>(sum); }

  HOST_DEVICE Sums ToDoubles(const Number& x) const {
    Sums doubles;
    group_.ForEachLane([&](int lane) {
      UNROLL for (int j = 0; j < kDigits; ++j) doubles[lane].at[j] = x[lane].at[j];
    });
    return doubles;
  }

  // The computing phase: for each digit of y, sums = (sums + x * digit + p * q) / kBase.
  HOST_DEVICE Sums Compute(const Number& x, const Number& y) const {
    const Sums factor = ToDoubles(x);
    Sums sums = {};
    const auto add_product = [&](const Sums& digits, const Word& multiplier) {
      group_.ForEachLane([&](int lane) {
        const double times = multiplier[lane];
        UNROLL for (int j = 0; j < kDigits; ++j) sums[lane].at[j] += digits[lane].at[j] * times;
      });
    };
    group_.template ForEachDigit<kDigits>(y, [&](int /*source*/, int /*j*/, const Word& digit) {
      add_product(factor, digit);
      add_product(p_, group_.Broadcast(0, [&](int lane) {
        return Low(ToInteger(sums[lane].at[0])) * negated_inverse_[lane] % kBase;
      }));
      const auto entering = group_.FromAbove([&](int lane) { return sums[lane].at[0]; });
      group_.ForEachLane([&](int lane) {
        // The first lane's lowest sum is now a multiple of kBase, so its carry is exact.
        sums[lane].at[1] += sums[lane].at[0] * (lane % kGroup == 0 ? 1.0 / kBase : 0.0);
        UNROLL for (int j = 1; j < kDigits; ++j) sums[lane].at[j - 1] = sums[lane].at[j];
        sums[lane].at[kDigits - 1] = entering[lane];
      });
    });
    return sums;
  }

  // The converting phase. The paper passes carries on until none is left, which takes a time that
  // depends on the number. Here a lane's carry stops in the next lane's second digit.
  HOST_DEVICE void Convert(const Sums& sums, Number& x) const {
    Word carries;
    group_.ForEachLane([&](int lane) {
      uint64_t sum = 0;
      UNROLL for (int j = 0; j < kDigits; ++j) {
        sum = sum / kBase + ToInteger(sums[lane].at[j]);
        x[lane].at[j] = Low(sum) % kBase;
      }
      carries[lane] = Low(sum / kBase);
    });
    const Word entering = group_.FromBelow([&](int lane) { return carries[lane]; });
    group_.ForEachLane([&](int lane) {
      const uint64_t lowest = uint64_t{x[lane].at[0]} + entering[lane];
      x[lane].at[0] = Low(lowest) % kBase;
      x[lane].at[1] += Low(lowest / kBase);
    });
  }

  Group<Team, kGroup> group_;
  Sums p_;
  Word negated_inverse_;
};

}  // namespace stampede::engine::positional
