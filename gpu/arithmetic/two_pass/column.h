// Multiplication, squaring and Montgomery reduction in two passes, after Emmart, Luitjens, Weems
// and Woolley (2016).
//
// An accumulator is a word of two digits. The product of digits i and j fills one word if i + j is
// even, and would straddle two if it is odd. So the odd products are summed in a pass of their own,
// in words that lie one digit higher, and in both passes each row is one carry chain.
#pragma once

#include <cstdint>
#include <type_traits>

#include "engine/arithmetic/limbs.h"
#include "engine/lanes/portable.h"
#include "gpu/arithmetic/carry_chain.h"

namespace stampede::engine::positional {

// One thread's sum of products of pieces, each of kLimbs limbs.
template <int kLimbs, int kDigitBits>
class Column {
 public:
  using Piece = Limbs<kLimbs>;

  // Adds x * y, `times` times.
  HOST_DEVICE void AddProduct(const Piece& x, const Piece& y, int times) {
    AddPass<kUnaligned, false>(x, y, times);
    AddPass<kAligned, false>(x, y, times);
  }

  // Forms each product of two different digits once, and adds it twice.
  HOST_DEVICE void AddSquare(const Piece& x) {
    AddPass<kUnaligned, true>(x, x, 2);
    AddPass<kAligned, true>(x, x, 2);
    Pass squares = {};
    UNROLL for (int i = 0; i < kDigits; ++i) squares.at[i] = Word{Digit(x, i)} * Digit(x, i);
    Absorb<kAligned>(squares, 0);
  }

  // Adds the multiple q of the odd piece m that clears the sum's lowest piece, and returns q.
  // Shift must come next.
  HOST_DEVICE Piece Reduce(const Piece& m, uint32_t negated_inverse) {
    Pass passes[2] = {};
    UNROLL for (int i = 0; i < kDigits; ++i) {
      passes[kAligned].at[i / 2] |= Word{Digit(sum_, i)} << (i % 2 * kDigitBits);
    }
    Piece q = {};
    UNROLL for (int i = 0; i < kDigits; ++i) {
      // Digit i is the low half of one pass's word, whose high half then moves to the other pass.
      Word& lowest = passes[i % 2].at[i / 2];
      const uint32_t digit = static_cast<uint32_t>(lowest) * negated_inverse & kDigitMask;
      q.at[i / kDigitsInLimb] |= digit << (i % kDigitsInLimb * kDigitBits);
      AddRow(passes[i % 2], i, digit, m, 0);
      const Word moved = lowest >> kDigitBits;
      lowest = 0;
      AddRow(passes[1 - i % 2], i, digit, m, 1, &moved);
    }
    Absorb<kAligned>(passes[kAligned], kLimbs);
    Absorb<kUnaligned>(passes[kUnaligned], kLimbs);
    return q;
  }

  // Removes the sum's lowest piece, and returns it.
  HOST_DEVICE Piece Shift() {
    Piece lowest;
    UNROLL for (int i = 0; i < kLimbs; ++i) lowest.at[i] = sum_.at[i];
    UNROLL for (int i = 0; i <= 2 * kLimbs; ++i) {
      sum_.at[i] = i <= kLimbs ? sum_.at[i + kLimbs] : 0;
    }
    return lowest;
  }

 private:
  static_assert(kDigitBits == 16 || kDigitBits == 32);
  using Word = std::conditional_t<kDigitBits == 32, uint64_t, uint32_t>;
  static constexpr int kDigitsInLimb = 32 / kDigitBits, kDigits = kLimbs * kDigitsInLimb;
  static constexpr uint32_t kDigitMask = ~uint32_t{0} >> (32 - kDigitBits);
  static constexpr int kAligned = 0, kUnaligned = 1;

  // Word (i + j) / 2 takes the product of digits i and j. The last word takes only zero carries.
  struct Pass {
    HOST_DEVICE uint32_t limb(int i) const {
      if (i < 0) return 0;
      return kDigitBits == 16 ? Low(at[i]) : Low(uint64_t{at[i / 2]} >> (i % 2 * 32));
    }

    Word at[kDigits + 1];
  };

  template <class Number>
  static HOST_DEVICE uint32_t Digit(const Number& x, int i) {
    return x.at[i / kDigitsInLimb] >> (i % kDigitsInLimb * kDigitBits) & kDigitMask;
  }

  // Adds `factor`, at digit i, times every second digit of y from `first`. Rows come in rising
  // order, so the word that takes the last carry holds only other rows' carries. `extra` is a digit
  // to add to the first product, which cannot overflow.
  static HOST_DEVICE void AddRow(Pass& pass, int i, uint32_t factor, const Piece& y, int first,
                                 const Word* extra = nullptr) {
    if (first >= kDigits) return;
    CarryChain chain;
    UNROLL for (int j = 0; j < kDigits; ++j) {
      if (j < first || (j - first) % 2 != 0) continue;
      if (j == first && extra != nullptr) {
        chain.Add(pass.at[(i + j) / 2], Word{factor} * Digit(y, j) + *extra);
      } else {
        chain.AddProduct(pass.at[(i + j) / 2], factor, Digit(y, j));
      }
    }
    chain.Add(pass.at[(i + kDigits + first % 2) / 2], Word{0});
  }

  template <int kPass, bool kAboveDiagonal>
  HOST_DEVICE void AddPass(const Piece& x, const Piece& y, int times) {
    Pass pass = {};
    UNROLL for (int i = 0; i < kDigits; ++i) {
      AddRow(pass, i, Digit(x, i), y, kAboveDiagonal ? i + 2 - kPass : (i + kPass) % 2);
    }
    ROLLED for (; times > 0; --times) Absorb<kPass>(pass, 0);
  }

  // Adds a pass to the sum, from limb `first` up.
  template <int kPass>
  HOST_DEVICE void Absorb(const Pass& pass, int first) {
    CarryChain chain;
    UNROLL for (int i = 0; i < 2 * kLimbs; ++i) {
      if (i < first) continue;
      const uint64_t pair = uint64_t{pass.limb(i)} << 32 | pass.limb(i - 1);
      chain.Add(sum_.at[i], Low(pair >> (32 - kPass * kDigitBits)));
    }
    chain.Add(sum_.at[2 * kLimbs], 0);
  }

  Limbs<2 * kLimbs + 1> sum_ = {};
};

}  // namespace stampede::engine::positional
