// The choice of moduli, and the proof that the lazy steps hold for every key and input.
#pragma once

#include <algorithm>
#include <bit>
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

// For primes of kBits bits, blocks in parts of kPartBits, and bases of so many moduli.
template <int kBits, int kPartBits, int kChannelsA, int kChannelsB>
struct Bounds {
  static constexpr uint64_t kResidueB = uint64_t{1} << 31;  // No residue in B exceeds this.

  // The sum of a left operand's bytes: four for each channel, and two of beta.
  static_assert(kChannelsB <= kChannelsA);
  static constexpr uint64_t kByteSum = uint64_t{255} * (4 * kChannelsA + 2);
  static constexpr uint64_t kByteSumB = uint64_t{3 * 255 + (kResidueB >> 24)} * kChannelsB;
  static constexpr int kValueBits = std::bit_width(kByteSum);  // Values stay below p times 2^this.

  // If an entry's parts are below this, a column sum is below 2^24 and a part of a product below
  // 2^32, whatever the matrix holds.
  static constexpr uint64_t kMaxPart = std::min<uint64_t>(kWord / kByteSum / 256, 256) * 256;
  static_assert(kMaxPart >= kFoldSpan);

  // B's moduli lie just under 2^32 / divisor, so that 2^32 mod n, the wrap, is small enough to be a
  // matrix's radix. With a divisor of 3, a narrower wrap keeps the addends below within their
  // bound.
  static constexpr Base BaseB(uint64_t divisor) {
    return {(kWord - (divisor == 3 ? 40960 : kMaxPart)) / divisor + Base::kSpread + 1, kChannelsB};
  }
  // Beta is exact if each fraction's rounding, by less than 2^-16, and the value's own share of N
  // together stay below 1. It fits two bytes.
  static constexpr bool GivesExactBeta(Base b) {
    const int spare_bits = b.ProductBits() - kBits - kValueBits;
    return spare_bits >= 0 && kByteSumB + (1 << std::max(0, 16 - spare_bits)) < 1 << 16;
  }
  // The smallest moduli that are enough.
  static constexpr uint64_t DivisorB() {
    if (GivesExactBeta(BaseB(7))) return 7;
    return GivesExactBeta(BaseB(4)) ? 4 : 3;
  }
  static constexpr Base kA = {uint64_t{1} << 30, kChannelsA}, kB = BaseB(DivisorB());
  static constexpr uint64_t kMinWrap = kWord - DivisorB() * kB.top;
  static_assert(GivesExactBeta(kB));
  static_assert(kMinWrap > 1 << 15 && kWord - DivisorB() * kB.bottom() <= kMaxPart);
  static_assert((kB.top < kA.bottom() || kA.top < kB.bottom()) && kB.top <= kResidueB);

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

  // Load multiplies each part of a block by a matrix in radix 2^15.
  static_assert(uint64_t{255} * (kPartBits / 8) <= kByteSum && kB.top / kFoldSpan < kMaxPart);

  // The first extension overshoots by at most kByteSum * p. To that, a product over M adds little:
  // one of two values, or of 1 and the sum of up to 8 parts, each times a number below p.
  static constexpr int kProductBits = std::max(kBits + 2 * kValueBits, kPartBits + 3);
  static_assert((1 << std::max(0, kProductBits - kA.ProductBits())) + kByteSum <= 1 << kValueBits);

  // The matrices of fractions and of limbs have 16-bit parts, but only base B and beta meet them.
  static_assert((kByteSumB + uint64_t{2} * 255) * 0xffff < kWord);
};

}  // namespace stampede::engine::gpu::rns
