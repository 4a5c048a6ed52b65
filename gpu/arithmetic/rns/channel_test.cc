// Runs each lazy step at the extremes that bounds.h allows, where no real input goes.
#include "gpu/arithmetic/rns/channel.h"

#include <gtest/gtest.h>

#include <array>
#include <cstdint>

#include "gpu/arithmetic/rns/bases.h"
#include "gpu/arithmetic/rns/bounds.h"

namespace stampede::engine::gpu::rns {
namespace {

using Wide = unsigned __int128;

uint32_t CheckedRedc(Wide t, Modulus m) {
  const uint32_t result = Redc(static_cast<uint64_t>(t), m);
  EXPECT_TRUE((Wide{result} << 32) % m.value == t % m.value);
  return result;
}

// The largest product in a radix, and the one that leaves the most behind in a fold.
std::array<TwoParts, 2> WorstSums(uint64_t byte_sum, uint32_t radix, Modulus m) {
  const uint64_t low = byte_sum * (radix - 1), high = byte_sum * ((m.value - 1) / radix);
  EXPECT_LT(low, kWord);
  EXPECT_LT(high, kWord);
  return {{{Low(low), Low(high)}, {Low(low), Low(high / kFoldSpan * kFoldSpan - 1)}}};
}

uint32_t CheckedFold(TwoParts sum, uint32_t radix, Modulus m) {
  const uint32_t folded = sum.Fold(radix, 0 - m.value);
  EXPECT_EQ(folded % m.value, (sum.low + uint64_t{sum.high} * radix) % m.value);
  return folded;
}

template <class Layout>
class ChannelTest : public testing::Test {
 protected:
  static const typename Layout::Tables& tables() { return Bases<Layout::kBits>::Get().tables(); }
  static Modulus ModulusOf(int channel) { return tables().moduli.at[channel / 4][channel % 4]; }
};

using Layouts = testing::Types<Layout<683>, Layout<1024>, Layout<1536>, Layout<2048>>;
TYPED_TEST_SUITE(ChannelTest, Layouts);

TYPED_TEST(ChannelTest, BaseAHoldsAtItsBounds) {
  using Bounds = typename TypeParam::Bounds;
  for (int i = 0; i < TypeParam::kChannels; ++i) {
    const Modulus m = this->ModulusOf(i);
    for (const TwoParts sum : WorstSums(Bounds::kByteSum, TypeParam::kRadixA, m)) {
      EXPECT_LE(CheckedFold(sum, TypeParam::kRadixA, m), Bounds::kResidueA);
    }
    CheckedRedc(Wide{Bounds::kResidueA} * Bounds::kResidueA, m);
  }
}

TYPED_TEST(ChannelTest, BaseBHoldsAtItsBounds) {
  using Bounds = typename TypeParam::Bounds;
  for (int j = 0; j < TypeParam::kChannels; ++j) {
    const Modulus n = this->ModulusOf(TypeParam::kChannels + j);
    const auto expect_bounded = [&](bool one_key, Wide addend) {
      const uint32_t residue = CheckedRedc(Wide{Bounds::kResidueB} * Bounds::kResidueB + addend, n);
      EXPECT_LE(Bounds::NeedsSubtraction(one_key) ? SubtractIfFits(residue, n.value) : residue,
                Bounds::kResidueB);
    };
    for (const TwoParts sum : WorstSums(Bounds::kByteSum, this->tables().wraps[j].radix, n)) {
      expect_bounded(true, sum.AsDoubleWord());
    }
    for (const TwoParts sum : WorstSums(Bounds::kByteSum, TypeParam::kRadixB, n)) {
      expect_bounded(false, Wide{CheckedFold(sum, TypeParam::kRadixB, n)} * (n.value - 1));
    }
  }
}

TYPED_TEST(ChannelTest, SplitIsExactNextToEveryMultipleOfTheWrap) {
  for (const Divider wrap : this->tables().wraps) {
    for (uint32_t multiple = wrap.radix; multiple < TypeParam::Bounds::kB.top;
         multiple += wrap.radix) {
      for (const uint32_t x : {multiple - 1, multiple}) {
        const TwoParts parts = wrap.Split(x);
        ASSERT_TRUE(parts.high == x / wrap.radix && parts.low == x % wrap.radix) << x;
      }
    }
  }
}

}  // namespace
}  // namespace stampede::engine::gpu::rns
