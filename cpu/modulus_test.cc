#include "cpu/modulus.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "base/openssl.h"

namespace stampede {
namespace {

// Most limbs are all zeros or all ones, or next to them, so that carries run far.
Bytes CarryHeavyNumber(size_t limbs, std::mt19937_64& random) {
  Limbs number(limbs);
  for (uint64_t& limb : number) {
    limb = std::array<uint64_t, 6>{0, 1, ~0ULL, ~0ULL, ~1ULL, random()}[random() % 6];
  }
  Bytes bytes(8 * limbs);
  FromLimbs(number, bytes);
  return bytes;
}

TEST(ModulusTest, AgreesWithOpenSsl) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): failures must repeat.
  const BigNumContext context = NewBigNumContext();
  for (int round = 0; round < 20'000; ++round) {
    Bytes m_bytes = CarryHeavyNumber(1 + random() % 5, random);
    m_bytes.back() |= 3;
    const Bytes a_bytes = CarryHeavyNumber(1 + random() % 12, random);
    const Bytes b_bytes = CarryHeavyNumber(m_bytes.size() / 8, random);
    const BigNum m = ToBigNum(m_bytes), a = ToBigNum(a_bytes), b = ToBigNum(b_bytes);
    const uint64_t e = 1 + random() % 100;

    const Modulus modulus(m_bytes);
    const Limbs a_form = modulus.Enter(ToLimbs(a_bytes)), b_form = modulus.Enter(ToLimbs(b_bytes));
    const auto agrees = [&](const Limbs& form, auto operation, const BIGNUM* operand) {
      Bytes actual(m_bytes.size());
      FromLimbs(modulus.Leave(form), actual);
      const BigNum expected = NewBigNum();
      return operation(expected.get(), a.get(), operand, m.get(), context.get()) &&
             BN_cmp(ToBigNum(actual).get(), expected.get()) == 0;
    };
    ASSERT_TRUE(agrees(modulus.Multiply(a_form, b_form), BN_mod_mul, b.get())) << round;
    ASSERT_TRUE(agrees(modulus.Add(a_form, b_form), BN_mod_add, b.get())) << round;
    ASSERT_TRUE(agrees(modulus.Power(a_form, e), BN_mod_exp, NewBigNum(e).get())) << round;
    ASSERT_EQ(Declassify(modulus.Exceeds(ToLimbs(b_bytes))), BN_cmp(b.get(), m.get()) < 0) << round;
  }
}

}  // namespace
}  // namespace stampede
