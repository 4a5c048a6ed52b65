// The choice of moduli, and the proof that the lazy steps hold for every key and input.
#pragma once

#include <algorithm>
#include <cstdint>

namespace stampede::engine::gpu::rns {

inline constexpr uint64_t kWord = uint64_t{1} << 32;
inline constexpr uint64_t kFoldSpan = 1 << 15;  // TwoParts::Fold takes m away for each of these.

// A base is the largest primes below `top`, none of them more than kSpread below.
struct Base {
  static constexpr uint64_t kSpread = 2048;

  constexpr uint64_t bottom() const { return top - kSpread; }
  constexpr uint32_t fold_radix() const { return (top + kFoldSpan - 1) / kFoldSpan; }

  // The largest Fold of a product whose input bytes sum to `byte_sum`. An entry's low part is below
  // the radix, and its high part below kFoldSpan.
  constexpr uint64_t MaxFold(uint64_t byte_sum) const {
    const uint64_t span = kFoldSpan * fold_radix();
    return byte_sum * fold_radix() + span + byte_sum * (span - bottom());
  }

  // The base's product is at least 2 to this power.
  constexpr int ProductBits() const {
    int bits = 0;
    uint64_t product = 1;  // Rounded down as it goes.
    for (int i = 0; i < channels; ++i) {
      for (product *= bottom(); product >= kWord; product /= 2) ++bits;
    }
    return bits + 31;
  }

  uint64_t top;
  int channels;
};

// For primes of kBits bits, and bases of kChannelsA and kChannelsB moduli.
template <int kBits, int kChannelsA, int kChannelsB>
struct Bounds {
  static constexpr int kValueBits = 17;                     // Values stay below 2^17 p.
  static constexpr uint64_t kResidueB = uint64_t{1} << 31;  // No residue in B exceeds this.

  // The sum of a left operand's bytes: four for each channel, and two of beta.
  static_assert(kChannelsB <= kChannelsA);
  static constexpr uint64_t kByteSum = uint64_t{255} * (4 * kChannelsA + 2);
  static constexpr uint64_t kByteSumB = uint64_t{3 * 255 + (kResidueB >> 24)} * kChannelsB;

  // If an entry's parts are below this, a column sum is below 2^24 and a part of a product below
  // 2^32, whatever the matrix holds.
  static constexpr uint64_t kMaxPart = std::min<uint64_t>(kWord / kByteSum / 256, 256) * 256;
  static_assert(kMaxPart >= kFoldSpan);

  // B's moduli lie just under 2^32 / 7 where those are enough, and otherwise 2^32 / 4. Either way
  // 2^32 mod n, the wrap, is small enough to be a matrix's radix.
  static constexpr Base BaseB(uint64_t divisor) {
    return {(kWord - kMaxPart) / divisor + Base::kSpread + 1, kChannelsB};
  }
  static constexpr uint64_t kDivisorB = BaseB(7).ProductBits() >= kBits + kValueBits + 5 ? 7 : 4;
  static constexpr Base kA = {uint64_t{1} << 30, kChannelsA}, kB = BaseB(kDivisorB);
  static constexpr uint64_t kMinWrap = kWord - kDivisorB * kB.top;
  static_assert(kMinWrap > 1 << 15 && kWord - kDivisorB * kB.bottom() <= kMaxPart);
  static_assert(kB.top < kA.bottom());

  // Base A: a fold fits a word, and so does the Redc of a product of two.
  static constexpr uint64_t kResidueA = kA.MaxFold(kByteSum);
  static_assert(kResidueA < kWord && kResidueA * kResidueA / kWord + 1 + kA.top < kWord);

  // Base B: what is added to the upper word of x * y, with one key and with any key.
  static constexpr uint64_t kFoldB = kB.MaxFold(kByteSum);
  static constexpr uint64_t kOneKeyAddend = kByteSum * (kB.top / kMinWrap) + 1;
  static constexpr uint64_t kAnyKeyAddend = kFoldB * kB.top / kWord + 1;
  static_assert(kFoldB < kWord && kB.top / kMinWrap < kMaxPart);

  // Redc then gives at most kResidueB, at once or after one subtraction of the modulus.
  static constexpr uint64_t kSquareB = kResidueB * kResidueB / kWord;
  static_assert(kSquareB + std::max(kOneKeyAddend, kAnyKeyAddend) <= kResidueB);
  static constexpr bool NeedsSubtraction(bool one_key) {
    return kSquareB + (one_key ? kOneKeyAddend : kAnyKeyAddend) + kB.top > kResidueB;
  }

  // Load adds two products, each of as many bytes as a prime has and in radix 2^15, and reduces
  // them.
  static_assert(uint64_t{255} * (kBits / 8) <= kByteSum);
  static_assert(2 * kByteSum * kA.top / kWord + 1 + kA.top <= kResidueB);

  // The product of two values, over M, adds at most 2^(34 - 19) p to the kByteSum * p that the
  // first extension can overshoot by.
  static_assert(kA.ProductBits() >= kBits + 19 && (1 << (34 - 19)) + kByteSum <= 1 << kValueBits);

  // Beta is exact: each fraction is rounded up by less than 2^-16, and the value itself adds less
  // than 2^-5, which together stay below 1. It fits two bytes.
  static_assert(kB.ProductBits() >= kBits + kValueBits + 5 &&
                kByteSumB + (1 << (16 - 5)) < 1 << 16);

  // The matrices of fractions and of limbs have 16-bit parts, but only base B and beta meet them.
  static_assert((kByteSumB + uint64_t{2} * 255) * 0xffff < kWord);
};

}  // namespace stampede::engine::gpu::rns
