// Montgomery multiplication for latency, after the slides on RSA-2048 for Fermi: a number lies
// across half a warp, one wide limb in each lane, so that p and q run side by side in one.
#pragma once

#include <cstdint>

#include "engine/arithmetic/limbs.h"
#include "engine/lanes/portable.h"
#include "engine/positional/format.h"
#include "engine/positional/ring.h"
#include "gpu/arithmetic/carry_chain.h"
#include "gpu/arithmetic/group.h"

namespace stampede::engine::positional {

// Numbers stay below W = 2^(32 * kLimbs). A lane's wide limb is below B = 2^(32 * kWords).
template <class Team, int kLimbs, int kGroup>
class WarpMethod {
 public:
  using Format = LimbFormat<Team, kLimbs, kGroup>;
  using Number = typename Format::Number;
  using Shared = Nothing;
  using Tables = Nothing;
  static constexpr int kRadixBits = 32 * kLimbs;

  template <class PrimeOf>
  explicit HOST_DEVICE WarpMethod(const Context<WarpMethod, PrimeOf>& context)
      : group_(context.team) {
    context.Read(kModulus, p_);
    group_.ForEachLane([&](int lane) {
      UNROLL for (int j = 0; j < kWords; ++j) {
        negated_inverse_[lane].at[j] = context.negated_inverse(lane)[j];
      }
    });
  }

  HOST_DEVICE void Square(Number& x) const { Multiply(x, x); }

  HOST_DEVICE void Multiply(Number& x, const Number& y) const {
    const Sums sums = Accumulate(x, y);
    Word saved;
    group_.ForEachLane([&](int lane) {
      x[lane] = LowLimb(sums[lane]);
      saved[lane] = sums[lane].at[kWords];
    });
    // The sum is below W + p, so one subtraction of p brings it below W.
    const Word overflow = group_.Propagate(x, saved);
    Number minus_p;
    group_.ForEachLane([&](int lane) {
      const Mask subtract = Mask::FromBit(overflow[lane]);
      UNROLL for (int j = 0; j < kWords; ++j) {
        const bool lowest = j == 0 && lane % kGroup == 0;  // p is odd, so -p = ~p | 1.
        minus_p[lane].at[j] = subtract.Keep(~p_[lane].at[j] | static_cast<uint32_t>(lowest));
      }
    });
    group_.Add(x, minus_p);
  }

 private:
  static constexpr int kWords = Format::kDigits;
  static_assert(kWords <= kInverseWords);
  using Word = PerLaneOf<Team, uint32_t>;
  using Limb = Limbs<kWords>;
  // A lane saves its carries: it holds less than 3B between steps, and than 2B^2 within one.
  using Sum = Limbs<2 * kWords + 1>;
  using Sums = PerLaneOf<Team, Sum>;

  // For each limb of y, sums = (sums + x * limb + p * q) / B. A step waits for two exchanges, of q
  // and of the shifted limbs, so the next step's x * limb is formed meanwhile.
  HOST_DEVICE Sums Accumulate(const Number& x, const Number& y) const {
    const auto limb_of_y = [&](int source) {
      return Exchange([&](int j) {
        return group_.Broadcast(source % kGroup, [&](int lane) { return y[lane].at[j]; });
      });
    };
    Sums sums = {}, products;
    Number limb = limb_of_y(0);
    group_.ForEachLane([&](int lane) { products[lane] = Product(x[lane], limb[lane]); });
    UNROLL_BY(4) for (int step = 0; step < kGroup; ++step) {
      limb = limb_of_y(step + 1);
      Number q;
      group_.ForEachLane([&](int lane) {
        Add(sums[lane], products[lane]);
        q[lane] = LowLimb(Product(LowLimb(sums[lane]), negated_inverse_[lane]));
      });
      q = Exchange(
          [&](int j) { return group_.Broadcast(0, [&](int lane) { return q[lane].at[j]; }); });
      group_.ForEachLane([&](int lane) {
        products[lane] = Product(x[lane], limb[lane]);
        Add(sums[lane], Product(p_[lane], q[lane]));
      });
      const Number entering = Exchange(
          [&](int j) { return group_.FromAbove([&](int lane) { return sums[lane].at[j]; }); });
      group_.ForEachLane([&](int lane) {
        UNROLL for (int j = 0; j < kWords; ++j) sums[lane].ShiftDown(0);
        Add<kWords + 1>(sums[lane], entering[lane]);
      });
    }
    return sums;
  }

  // Gathers a limb from the exchanges of its words.
  template <class ExchangeWord>
  HOST_DEVICE Number Exchange(const ExchangeWord& exchange_word) const {
    Number limb;
    UNROLL for (int j = 0; j < kWords; ++j) {
      const Word word = exchange_word(j);
      group_.ForEachLane([&](int lane) { limb[lane].at[j] = word[lane]; });
    }
    return limb;
  }

  static HOST_DEVICE Limb LowLimb(const Sum& sum) {
    Limb limb;
    UNROLL for (int j = 0; j < kWords; ++j) limb.at[j] = sum.at[j];
    return limb;
  }

  static HOST_DEVICE Sum Product(const Limb& x, const Limb& y) {
    Sum product = {};
    Limb window = {};
    UNROLL for (int j = 0; j < kWords; ++j) {
      const uint32_t top = window.AddProduct(x, y.at[j]);
      product.at[j] = window.at[0];
      window.ShiftDown(top);
    }
    UNROLL for (int j = 0; j < kWords; ++j) product.at[kWords + j] = window.at[j];
    return product;
  }

  // Requires: the result fits kLength words.
  template <int kLength = 2 * kWords + 1, int kCount>
  static HOST_DEVICE void Add(Sum& sum, const Limbs<kCount>& addend) {
    CarryChain chain;
    UNROLL for (int j = 0; j < kLength; ++j) chain.Add(sum.at[j], j < kCount ? addend.at[j] : 0);
  }

  Group<Team, kGroup> group_;
  Number p_, negated_inverse_;
};

}  // namespace stampede::engine::positional
