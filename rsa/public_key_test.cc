#include "rsa/public_key.h"

#include <gtest/gtest.h>

#include "base/status_matchers.h"

namespace stampede {
namespace {

Bytes AllOnes(int bits) {
  Bytes number((bits + 7) / 8, 0xff);
  number[0] >>= 8 * number.size() - bits;
  return number;
}

absl::StatusOr<PublicKey> Create(const Bytes& modulus, uint64_t e = 65537) {
  return PublicKey::Create(modulus, BigEndian(e));
}

TEST(PublicKeyTest, ModulusHas2047To8192Bits) {
  EXPECT_THAT(Create({}), IsRefusedWith("0 bits"));
  EXPECT_THAT(Create(AllOnes(2046)), IsRefusedWith("2046 bits"));
  EXPECT_EQ(Create(AllOnes(2047)).value().bits(), 2047);
  EXPECT_EQ(Create(AllOnes(8192)).value().bits(), 8192);
  EXPECT_THAT(Create(AllOnes(8193)), IsRefusedWith("8193 bits"));
}

TEST(PublicKeyTest, ModulusIsOdd) { EXPECT_THAT(Create(Bytes(256, 0xfe)), IsRefusedWith("even")); }

TEST(PublicKeyTest, ExponentIsOddAndFrom3To2Power33) {
  constexpr uint64_t kLimit = uint64_t{1} << 33;
  for (const uint64_t e : {uint64_t{3}, kLimit - 1}) {
    EXPECT_EQ(Create(AllOnes(2048), e).value().exponent(), e);
  }
  for (const uint64_t e : {uint64_t{0}, uint64_t{1}, uint64_t{65536}, kLimit + 1}) {
    EXPECT_THAT(Create(AllOnes(2048), e), IsRefusedWith("exponent"));
  }
  EXPECT_THAT(PublicKey::Create(AllOnes(2048), Bytes{1, 0, 0, 0, 0, 0, 0, 0, 3}),
              IsRefusedWith("exponent"));
}

TEST(PublicKeyTest, LeadingZerosAreDropped) {
  Bytes padded = AllOnes(2048);
  padded.insert(padded.begin(), 2, 0);
  EXPECT_EQ(Create(padded).value(), Create(AllOnes(2048)).value());
}

TEST(PublicKeyTest, AnInputHasTheModulussLengthAndIsBelowIt) {
  Bytes block = AllOnes(2049);
  const PublicKey key = Create(block).value();
  EXPECT_FALSE(key.IsValidInput(block));
  --block.back();
  EXPECT_TRUE(key.IsValidInput(block));
  EXPECT_FALSE(key.IsValidInput(Bytes(256)));
  EXPECT_TRUE(key.IsValidInput(Bytes(257)));
  EXPECT_FALSE(key.IsValidInput(Bytes(258)));
}

}  // namespace
}  // namespace stampede
