#include "rsa/private_key.h"

#include <gtest/gtest.h>

#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "base/status_matchers.h"
#include "rsa/key_generation.h"
#include "rsa/test_keys.h"

namespace stampede {
namespace {

std::vector<SecretBytes*> NumbersOf(PrivateNumbers& numbers) {
  std::vector all = {&numbers.d};
  for (PrivateNumbers::Factor& factor : numbers.factors) {
    all.insert(all.end(), {&factor.prime, &factor.exponent});
    if (!factor.coefficient.empty()) all.push_back(&factor.coefficient);
  }
  return all;
}

// With n made to fit the factors, which need not be prime, and no other number.
auto CreateWithPrimes(const std::vector<Bytes>& primes) {
  const BigNum n = NewBigNum(1);
  PrivateNumbers numbers;
  for (const Bytes& prime : primes) {
    CHECK(BN_mul(n.get(), n.get(), ToBigNum(prime).get(), NewBigNumContext().get()));
    numbers.factors.push_back({.prime = {prime.begin(), prime.end()}});
  }
  return PrivateKey::Create(PublicKey::Create(ToBytes(n.get()), Bytes{3}).value(), numbers);
}

Bytes Ones(int bits) {
  Bytes number((bits + 7) / 8, 0xff);
  number[0] >>= -bits & 7;
  return number;
}

class PrivateKeyTest : public testing::Test {
 protected:
  auto Create(const PrivateNumbers& numbers) const {
    return PrivateKey::Create(key_->public_key(), numbers);
  }

  const std::shared_ptr<const PrivateKey> key_ = TestKey(1024, 1024);
  PrivateNumbers numbers_ = key_->ExposeSecretNumbers();
};

TEST_F(PrivateKeyTest, AnyWrongMissingOrHugeNumberIsInconsistent) {
  for (const auto& key : {key_, TestKey({1024, 1024, 1024, 1024})}) {
    PrivateNumbers damaged = key->ExposeSecretNumbers();
    for (SecretBytes* number : NumbersOf(damaged)) {
      const SecretBytes right = *number;
      (*number)[40] ^= 1;
      EXPECT_THAT(PrivateKey::Create(key->public_key(), damaged), IsRefusedWith("inconsistent"));
      number->clear();
      EXPECT_THAT(PrivateKey::Create(key->public_key(), damaged), IsRefusedWith("inconsistent"));
      number->assign(1 << 20, 0xff);
      EXPECT_THAT(PrivateKey::Create(key->public_key(), damaged), IsRefusedWith("inconsistent"));
      *number = right;
    }
  }
}

TEST_F(PrivateKeyTest, AnotherPublicExponentIsInconsistent) {
  const PublicKey other = PublicKey::Create(key_->public_key().modulus(), Bytes{17}).value();
  EXPECT_THAT(PrivateKey::Create(other, numbers_), IsRefusedWith("inconsistent"));
}

TEST_F(PrivateKeyTest, PrimesSwappedWithoutTheirCrtValuesAreInconsistent) {
  std::swap(numbers_.factors[0].prime, numbers_.factors[1].prime);
  EXPECT_THAT(Create(numbers_), IsRefusedWith("inconsistent"));
  std::swap(numbers_.factors[0].exponent, numbers_.factors[1].exponent);
  EXPECT_THAT(Create(numbers_), IsRefusedWith("CRT coefficient"));
}

TEST_F(PrivateKeyTest, AnUnreducedCoefficientIsInconsistent) {
  const BigNum sum = ToBigNum(numbers_.factors[1].coefficient);
  ASSERT_TRUE(BN_add(sum.get(), sum.get(), ToBigNum(numbers_.factors[0].prime).get()));
  numbers_.factors[1].coefficient = ToSecretBytes(sum.get());
  EXPECT_THAT(Create(numbers_), IsRefusedWith("CRT coefficient"));
}

TEST_F(PrivateKeyTest, PrimesDiffer) {
  EXPECT_THAT(CreateWithPrimes({Ones(1024), Ones(1024)}), IsRefusedWith("p equals q"));
  const std::vector<Bytes> primes = PrimesOf(*key_);
  EXPECT_THAT(DeriveKeyVarTime(std::vector{primes[0], primes[1], primes[0]}, 65537),
              IsRefusedWith("CRT coefficient of prime 3"));
}

TEST_F(PrivateKeyTest, TwoPrimesHaveAtLeast900Bits) {
  EXPECT_EQ(TestKey(900, 1148)->public_key().bits(), 2048);
  EXPECT_THAT(CreateWithPrimes({Ones(899), Ones(1152)}), IsRefusedWith("899 bits"));
  EXPECT_THAT(CreateWithPrimes({Ones(2048), Ones(1)}), IsRefusedWith("1 bits"));
}

TEST_F(PrivateKeyTest, MorePrimesHaveAtLeast85PercentOfAnEqualShare) {
  EXPECT_EQ(TestKey({581, 581, 886})->public_key().bits(), 2048);
  EXPECT_THAT(CreateWithPrimes({Ones(785), Ones(683), Ones(580)}), IsRefusedWith("at least 581"));
}

TEST_F(PrivateKeyTest, TheCountOfPrimesIsWithinOpenSslsLimits) {
  EXPECT_THAT(CreateWithPrimes({Ones(2048)}), IsRefusedWith("1 primes"));
  EXPECT_THAT(CreateWithPrimes({Ones(1023), Ones(1024), Ones(1024), Ones(1024)}),
              IsRefusedWith("4095 bits may have 2 to 3"));
  EXPECT_THAT(CreateWithPrimes(std::vector(5, Ones(1638))), IsRefusedWith("may have 2 to 4"));
  EXPECT_THAT(
      CreateWithPrimes({Ones(1367), Ones(1365), Ones(1365), Ones(1365), Ones(1365), Ones(1365)}),
      IsRefusedWith("8192 bits may have 2 to 5"));
}

TEST_F(PrivateKeyTest, LeadingZerosAreDropped) {
  for (SecretBytes* number : NumbersOf(numbers_)) number->insert(number->begin(), 3, 0);
  EXPECT_EQ(Create(numbers_).value()->ExposeSecretNumbers(), key_->ExposeSecretNumbers());
}

TEST_F(PrivateKeyTest, TheCountOfPrimesAndTheLongestDecideTheSizeClass) {
  EXPECT_EQ(TestKey({683, 683, 682})->size_class(), SizeClass::kThreeOf683);
  EXPECT_EQ(TestKey({683, 683, 683})->size_class(), SizeClass::kThreeOf1024);
  EXPECT_EQ(TestKey({682, 682, 684})->size_class(), SizeClass::kThreeOf1024);
  EXPECT_EQ(TestKey({1024, 1024, 1024, 1024})->size_class(), SizeClass::kFourOf1024);
  EXPECT_EQ(TestKey(1023, 1024)->size_class(), SizeClass::kRsa2048);
  EXPECT_EQ(TestKey(1023, 1025)->size_class(), SizeClass::kRsa3072);
  EXPECT_EQ(TestKey(1025, 1023)->size_class(), SizeClass::kRsa3072);
}

}  // namespace
}  // namespace stampede
