#include "engine/pipeline/schedule.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <openssl/bn.h>

#include <array>
#include <cstdint>
#include <random>
#include <ranges>
#include <span>
#include <vector>

#include "base/openssl.h"
#include "engine/pipeline/key_record.h"

namespace stampede::engine {
namespace {

using Limbs = std::vector<uint32_t>;

BigNum FromLimbs(const Limbs& limbs) {
  return BigNum(BN_native2bn(reinterpret_cast<const uint8_t*>(limbs.data()),
                             static_cast<int>(4 * limbs.size()), nullptr));
}

// The exponent that a schedule raises to.
BigNum Follow(std::span<const uint8_t> schedule) {
  BigNum exponent = NewBigNum(0);
  for (const uint8_t code : schedule | std::views::reverse) {
    code == 0 ? BN_lshift1(exponent.get(), exponent.get())
              : BN_add_word(exponent.get(), 2 * code - 1);
  }
  return exponent;
}

void ExpectSchedules(const Limbs& d, const Limbs& p, int entries) {
  const int bits = BN_num_bits(FromLimbs(p).get());
  std::vector<uint8_t> divisor(kDivisorSteps), quotient(QuotientSteps(bits, entries));
  ASSERT_TRUE(ScheduleSecret(d, p, entries, divisor, quotient));
  EXPECT_THAT(divisor, testing::Each(testing::Le(1)));
  EXPECT_THAT(quotient, testing::Each(testing::Le(entries)));

  const BigNum order = FromLimbs(p), product = NewBigNum();
  BN_sub_word(order.get(), 1);
  BN_mod_mul(product.get(), Follow(divisor).get(), Follow(quotient).get(), order.get(),
             NewBigNumContext().get());
  BN_add_word(product.get(), 1);
  EXPECT_EQ(ToBytes(product.get()), ToBytes(FromLimbs(d).get()));
}

TEST(ScheduleTest, PublicExponentsFromTheLeastToTheLongest) {
  for (const auto& [exponent, steps] :
       {std::pair<uint64_t, int>{2, 2}, {3, 3}, {65536, 17}, {65537, 18}, {(1ULL << 33) - 1, 65}}) {
    std::vector<uint8_t> schedule(kMaxPublicSteps);
    EXPECT_EQ(SchedulePublic(exponent, schedule), steps);
    EXPECT_EQ(BN_get_word(Follow(schedule).get()), exponent);
    EXPECT_EQ(BN_get_word(Follow(std::span(schedule).first(steps)).get()), exponent);
  }
}

TEST(ScheduleTest, RandomExponentsFit) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): so that runs repeat.
  for (int i = 0; i < 450; ++i) {
    const int bits = std::array{683, 1024, 1536, 2048}[i / 4 % 4];
    Limbs d((bits + 31) / 32), p(d.size());
    for (size_t j = 0; j < d.size(); ++j) d[j] = random(), p[j] = random();
    p.front() |= 1, p.back() = (p.back() | 1U << 31) >> (-bits & 31), d.back() %= p.back();
    ExpectSchedules(d, p, 2 + i % 4);
  }
}

// Undivided, several of these would need a multiplication for every other bit.
TEST(ScheduleTest, PatternedExponentsFit) {
  for (const int limbs : {32, 48, 64}) {
    for (const uint32_t pattern : {0U, 0x55555555U, 0xaaaaaaaaU, 0xdb6db6dbU, 0xffffffffU}) {
      Limbs d(limbs, pattern), p(limbs, 0xffffffff);
      d[0] = 0x12345, p[0] = 0xffffff97;
      for (int entries = 2; entries <= 5; ++entries) ExpectSchedules(d, p, entries);
    }
  }
}

TEST(ScheduleTest, SaysSoWhenTheStepsAreTooFew) {
  const Limbs d(32, 0x6d2b79f5), p(32, 0xc3a5c85d);
  std::vector<uint8_t> divisor(kDivisorSteps), quotient(1100);
  EXPECT_FALSE(ScheduleSecret(d, p, 3, divisor, quotient));
}

}  // namespace
}  // namespace stampede::engine
