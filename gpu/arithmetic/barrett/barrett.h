// Modular multiplication by Barrett's reduction, after Wang, Yang, Wang and Han: three whole
// products, which `Products` forms, and no special form for numbers.
#pragma once

#include <cstdint>

#include "engine/lanes/portable.h"
#include "engine/positional/prime.h"
#include "engine/positional/ring.h"
#include "gpu/arithmetic/group.h"

namespace stampede::engine::positional {

// Works modulo m, the multiple of p with W / 2 <= m < W = 2^(32 * kLimbs), so that no shift depends
// on the prime's length. Numbers stay below m.
template <class Products>
class Barrett {
 public:
  using Format = typename Products::Format;
  using Number = typename Format::Number;
  using Shared = typename Products::Shared;
  using Tables = typename Products::Tables;
  static constexpr int kRadixBits = 0;

  template <class PrimeOf>
  explicit HOST_DEVICE Barrett(const Context<Barrett, PrimeOf>& context)
      : group_(context.team), products_(group_, context.shared, context.tables) {
    context.Read(kComplement, complement_);
    context.Read(kReciprocal, reciprocal_);
  }

  HOST_DEVICE void Square(Number& x) { Multiply(x, x); }

  HOST_DEVICE void Multiply(Number& x, const Number& y) {
    const auto z = products_.Multiply(x, y);
    // The estimate of z / m. Dropping z.low loses less than 2, and rounding the reciprocal and the
    // product less than 1 each, so it is at most 3 too small.
    Number quotient = products_.Multiply(z.high, reciprocal_).high;
    group_.Add(quotient, z.high);

    // z - quotient * m = z + quotient * (W - m) - quotient * W is below 4W, so one more limb holds
    // it.
    const auto added = products_.Multiply(quotient, complement_);
    x = z.low;
    const Word carry = group_.Add(x, added.low);
    Word top = group_.Broadcast(0, [&](int lane) {
      return z.high[lane].at[0] + added.high[lane].at[0] + carry[lane] - quotient[lane].at[0];
    });
    ROLLED for (int round = 0; round < 3; ++round) SubtractIfFits(x, top);
  }

 private:
  using Team = typename Format::Team;
  using Word = PerLaneOf<Team, uint32_t>;

  // Subtracts m from top * W + x, unless the result would be negative.
  HOST_DEVICE void SubtractIfFits(Number& x, Word& top) const {
    Number difference = x;
    const Word carry = group_.Add(difference, complement_);
    group_.ForEachLane([&](int lane) {
      const Mask negative = Mask::IfZero(top[lane] + carry[lane]);
      top[lane] = negative.Select(0, top[lane] + carry[lane] - 1);
      UNROLL for (int j = 0; j < Format::kDigits; ++j) {
        x[lane].at[j] = negative.Select(x[lane].at[j], difference[lane].at[j]);
      }
    });
  }

  Group<Team, Format::kGroup> group_;
  Products products_;
  Number complement_, reciprocal_;
};

}  // namespace stampede::engine::positional
