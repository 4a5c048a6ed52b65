#include "rsa/private_key.h"

#include <gtest/gtest.h>

#include <utility>

#include "absl/log/check.h"
#include "base/status_matchers.h"
#include "rsa/test_keys.h"

namespace stampede {
namespace {

constexpr std::array kMembers = {&PrivateNumbers::d,  &PrivateNumbers::p,
                                 &PrivateNumbers::q,  &PrivateNumbers::dp,
                                 &PrivateNumbers::dq, &PrivateNumbers::q_inverse};

class PrivateKeyTest : public testing::Test {
 protected:
  auto Create(const PrivateNumbers& numbers) const {
    return PrivateKey::Create(key_->public_key(), numbers);
  }
  // With n made to fit the primes.
  auto CreateWithPrimes(ByteView p, ByteView q) {
    const BigNum n = NewBigNum();
    CHECK(BN_mul(n.get(), ToBigNum(p).get(), ToBigNum(q).get(), NewBigNumContext().get()));
    numbers_.p.assign(p.begin(), p.end());
    numbers_.q.assign(q.begin(), q.end());
    return PrivateKey::Create(PublicKey::Create(ToBytes(n.get()), Bytes{3}).value(), numbers_);
  }

  const std::shared_ptr<const PrivateKey> key_ = TestKey(1024, 1024);
  PrivateNumbers numbers_ = key_->ExposeSecretNumbers();
};

TEST_F(PrivateKeyTest, AnyWrongMissingOrHugeNumberIsInconsistent) {
  for (const auto member : kMembers) {
    PrivateNumbers damaged = numbers_;
    (damaged.*member)[40] ^= 1;
    EXPECT_THAT(Create(damaged), IsRefusedWith("inconsistent"));
    (damaged.*member).clear();
    EXPECT_THAT(Create(damaged), IsRefusedWith("inconsistent"));
    (damaged.*member).assign(1 << 20, 0xff);
    EXPECT_THAT(Create(damaged), IsRefusedWith("inconsistent"));
  }
}

TEST_F(PrivateKeyTest, AnotherPublicExponentIsInconsistent) {
  const PublicKey other = PublicKey::Create(key_->public_key().modulus(), Bytes{17}).value();
  EXPECT_THAT(PrivateKey::Create(other, numbers_), IsRefusedWith("inconsistent"));
}

TEST_F(PrivateKeyTest, PrimesSwappedWithoutTheirCrtValuesAreInconsistent) {
  std::swap(numbers_.p, numbers_.q);
  EXPECT_THAT(Create(numbers_), IsRefusedWith("inconsistent"));
  std::swap(numbers_.dp, numbers_.dq);
  EXPECT_THAT(Create(numbers_), IsRefusedWith("CRT coefficient"));
}

TEST_F(PrivateKeyTest, AnUnreducedCoefficientIsInconsistent) {
  const BigNum sum = ToBigNum(numbers_.q_inverse);
  ASSERT_TRUE(BN_add(sum.get(), sum.get(), ToBigNum(numbers_.p).get()));
  numbers_.q_inverse = ToSecretBytes(sum.get());
  EXPECT_THAT(Create(numbers_), IsRefusedWith("CRT coefficient"));
}

TEST_F(PrivateKeyTest, PrimesDiffer) {
  const SecretBytes p = numbers_.p;
  EXPECT_THAT(CreateWithPrimes(p, p), IsRefusedWith("p equals q"));
}

TEST_F(PrivateKeyTest, PrimesHaveAtLeast900Bits) {
  EXPECT_EQ(TestKey(900, 1148)->public_key().bits(), 2048);
  Bytes short_factor(113, 0xff);
  short_factor[0] = 0x07;
  EXPECT_THAT(CreateWithPrimes(short_factor, Bytes(144, 0xff)), IsRefusedWith("899 bits"));
  EXPECT_THAT(CreateWithPrimes(Bytes(256, 0xff), Bytes{1}), IsRefusedWith("1 bits"));
}

TEST_F(PrivateKeyTest, LeadingZerosAreDropped) {
  for (const auto member : kMembers) (numbers_.*member).insert((numbers_.*member).begin(), 3, 0);
  const auto padded = Create(numbers_).value();
  for (const auto member : kMembers) {
    EXPECT_EQ(padded->ExposeSecretNumbers().*member, key_->ExposeSecretNumbers().*member);
  }
}

TEST_F(PrivateKeyTest, TheLongerPrimeDecidesTheSizeClass) {
  EXPECT_EQ(TestKey(1023, 1024)->size_class(), SizeClass::kRsa2048);
  EXPECT_EQ(TestKey(1023, 1025)->size_class(), SizeClass::kRsa3072);
  EXPECT_EQ(TestKey(1025, 1023)->size_class(), SizeClass::kRsa3072);
}

}  // namespace
}  // namespace stampede
