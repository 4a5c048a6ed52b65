// One Montgomery multiplication in two lanes, after Bos, Montgomery, Shumow and Zaverucha (2013).
// One lane sums x times y's limbs, and the other p times the quotient's. With the constant's sign
// flipped, the result is their difference, and neither sum needs an extra limb.
#pragma once

#include <cstdint>

#include "engine/arithmetic/limbs.h"
#include "engine/lanes/portable.h"
#include "engine/positional/format.h"
#include "engine/positional/ring.h"

namespace stampede {

// x = x * y / 2^(32 * kLimbs) mod p. Requires: x, y < p, and inverse * p = 1 mod 2^32.
template <class Pair, int kLimbs>
void MultiplyInPairs(engine::Limbs<kLimbs>& x, const engine::Limbs<kLimbs>& y,
                     const engine::Limbs<kLimbs>& p, uint32_t inverse) {
  Pair factors[kLimbs], sums[kLimbs];
  for (int i = 0; i < kLimbs; ++i) factors[i] = Pair(x.at[i], p.at[i]), sums[i] = Pair(0, 0);
  const uint32_t scaled_x = inverse * x.at[0];
  for (const uint32_t limb : y.at) {
    // Makes the two lowest limbs equal, so that both can be dropped.
    const Pair multipliers(limb, scaled_x * limb + inverse * (sums[0].first() - sums[0].second()));
    Pair carries = sums[0].PlusProduct(multipliers, factors[0]).high();
#pragma GCC unroll 64
    for (int i = 1; i < kLimbs; ++i) {
      const Pair sum = sums[i].PlusProduct(multipliers, factors[i]) + carries;
      sums[i - 1] = sum.low();
      carries = sum.high();
    }
    sums[kLimbs - 1] = carries;
  }

  // Both sums are below p, so adding p once mends a negative difference.
  uint32_t borrow = 0;
  for (int i = 0; i < kLimbs; ++i) {
    x.at[i] = engine::SubtractLimb(sums[i].first(), sums[i].second(), borrow);
  }
  x.AddProduct(p, engine::Mask::FromBit(borrow).Keep(1));
}

// A method of engine/positional/ring.h. Its rows take turns.
template <class Team, int kLimbs, class Pair>
class Simd2 {
 public:
  using Format = engine::positional::LimbFormat<Team, kLimbs, 1>;
  using Number = typename Format::Number;
  using Shared = engine::positional::Nothing;
  using Tables = engine::positional::Nothing;
  static constexpr int kRadixBits = 32 * kLimbs;

  template <class PrimeOf>
  explicit Simd2(const engine::positional::Context<Simd2, PrimeOf>& context) {
    context.Read(engine::positional::kModulus, p_);
    for (int row = 0; row < Team::kLanes; ++row) inverse_[row] = -*context.negated_inverse(row);
  }

  void Square(Number& x) const { Multiply(x, x); }
  void Multiply(Number& x, const Number& y) const {
    for (int row = 0; row < Team::kLanes; ++row) {
      MultiplyInPairs<Pair>(x[row], y[row], p_[row], inverse_[row]);
    }
  }

 private:
  Number p_;
  uint32_t inverse_[Team::kLanes];
};

}  // namespace stampede
