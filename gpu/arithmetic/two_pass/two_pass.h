// Montgomery multiplication with one thread for each number. The two passes (column.h) work in
// registers. A long number waits in shared memory, and goes through them in pieces of 16 digits,
// one column of the product at a time.
#pragma once

#include <algorithm>
#include <cstdint>

#include "engine/arithmetic/limbs.h"
#include "engine/lanes/portable.h"
#include "engine/positional/format.h"
#include "engine/positional/ring.h"
#include "gpu/arithmetic/carry_chain.h"
#include "gpu/arithmetic/two_pass/column.h"

namespace stampede::engine::positional {

// Numbers stay below W = 2^(32 * kLimbs).
template <class Team, int kLimbs, int kDigitBits>
class TwoPass {
  enum Operand : uint8_t { kX, kY, kQuotient, kP, kOperands };

 public:
  using Format = LimbFormat<Team, kLimbs, 1>;
  using Number = typename Format::Number;
  struct Shared {
    WordQuad at[kOperands][kLimbs / 4][Team::kLanes];
  };
  using Tables = Nothing;
  static constexpr int kRadixBits = 32 * kLimbs;

  template <class PrimeOf>
  explicit HOST_DEVICE TwoPass(const Context<TwoPass, PrimeOf>& context)
      : team_(context.team), shared_(context.shared) {
    Number p;
    context.Read(kModulus, p);
    team_.ForEachLane([&](int lane) {
      Put(lane, kP, 0, p[lane]);
      negated_inverse_[lane] = *context.negated_inverse(lane);
    });
  }

  HOST_DEVICE void Square(Number& x) {
    team_.ForEachLane([&](int lane) { MultiplyBy<kX>(lane, x[lane]); });
  }

  HOST_DEVICE void Multiply(Number& x, const Number& y) {
    team_.ForEachLane([&](int lane) {
      Put(lane, kY, 0, y[lane]);
      MultiplyBy<kY>(lane, x[lane]);
    });
  }

 private:
  static constexpr int kPieceLimbs = kLimbs % (kDigitBits / 2) == 0 ? kDigitBits / 2 : kLimbs;
  static constexpr int kPieces = kLimbs / kPieceLimbs;

  template <int kCount>
  HOST_DEVICE void Put(int lane, Operand operand, int piece, const Limbs<kCount>& x) {
    UNROLL for (int i = 0; i < kCount; i += 4) {
      shared_.at[operand][(piece * kCount + i) / 4][lane] = {
          {x.at[i], x.at[i + 1], x.at[i + 2], x.at[i + 3]}};
    }
  }

  template <int kCount = kPieceLimbs>
  HOST_DEVICE Limbs<kCount> Get(int lane, Operand operand, int piece) const {
    Limbs<kCount> x;
    UNROLL for (int i = 0; i < kCount; i += 4) {
      const WordQuad quad = shared_.at[operand][piece * (kCount / 4) + i / 4][lane];
      UNROLL for (int k = 0; k < 4; ++k) x.at[i + k] = quad.at[k];
    }
    return x;
  }

  template <Operand kFactor>
  HOST_DEVICE void MultiplyBy(int lane, Limbs<kLimbs>& x) {
    constexpr bool kSquaring = kFactor == kX;
    Put(lane, kX, 0, x);
    Column<kPieceLimbs, kDigitBits> sum;
    ROLLED for (int column = 0; column < 2 * kPieces; ++column) {
      // Pieces of x times the factor and of the quotient times p take turns, in one copy of the
      // code.
      const int first = std::max(0, column - kPieces + 1), last = std::min(column, kPieces - 1);
      ROLLED for (int term = 2 * first; term <= 2 * last + 1; ++term) {
        const int i = term / 2, j = column - i;
        const bool of_p = term % 2 == 1;
        if (of_p ? j == 0 : kSquaring && i >= j) continue;
        sum.AddProduct(Get(lane, of_p ? kQuotient : kX, i), Get(lane, of_p ? kP : kFactor, j),
                       kSquaring && !of_p ? 2 : 1);
      }
      if (kSquaring && column % 2 == 0) sum.AddSquare(Get(lane, kX, column / 2));
      if (column < kPieces) {
        Put(lane, kQuotient, column, sum.Reduce(Get(lane, kP, 0), negated_inverse_[lane]));
      }
      const Limbs<kPieceLimbs> finished = sum.Shift();
      // No later column reads that piece of x.
      if (column >= kPieces) Put(lane, kX, column - kPieces, finished);
    }

    // The result is below W + p, so one subtraction of p brings it below W.
    const Mask subtract = Mask::FromBit(sum.Shift().at[0]);
    const auto p = Get<kLimbs>(lane, kP, 0);
    x = Get<kLimbs>(lane, kX, 0);
    CarryChain chain;
    UNROLL for (int i = 0; i < kLimbs; ++i) {  // p is odd, so -p = ~p | 1.
      chain.Add(x.at[i], subtract.Keep(~p.at[i] | static_cast<uint32_t>(i == 0)));
    }
  }

  Team team_;
  Shared& shared_;
  PerLaneOf<Team, uint32_t> negated_inverse_;
};

}  // namespace stampede::engine::positional
