#include "engine/positional/make_prime.h"

#include <openssl/bn.h>

#include <bit>
#include <cstdint>
#include <cstring>

#include "absl/log/check.h"
#include "base/openssl.h"
#include "engine/arithmetic/limbs.h"
#include "engine/arithmetic/ring.h"
#include "engine/positional/prime.h"

namespace stampede::engine::positional {
namespace {

static_assert(std::endian::native == std::endian::little, "limbs are written as bytes");

BigNum PowerOfTwo(int exponent) {
  BigNum power = ToSecretBigNum({});
  CHECK(BN_set_bit(power.get(), exponent));
  return power;
}

void SetNegatedInverse(const uint32_t* p, uint32_t* negated_inverse) {
  unsigned __int128 low = 0;
  static_assert(sizeof low == sizeof(uint32_t) * kInverseWords);
  std::memcpy(&low, p, sizeof low);
  const unsigned __int128 negated = -WordInverse<unsigned __int128>(low);
  std::memcpy(negated_inverse, &negated, sizeof negated);
}

}  // namespace

void MakePrime(ByteView p_bytes, ByteView cofactor_inverse, Widths widths, void* prime) {
  const int limbs = widths.limbs, radix_bits = widths.radix_bits;
  const BigNumContext context = NewBigNumContext();
  const BigNum p = ToSecretBigNum(p_bytes), number = ToSecretBigNum({});
  const auto limbs_of = [&](int which) { return static_cast<uint32_t*>(prime) + which * limbs; };
  const auto set = [&](int which, const BigNum& value) {
    CHECK_GT(BN_bn2lebinpad(value.get(), reinterpret_cast<uint8_t*>(limbs_of(which)), 4 * limbs),
             0);
  };
  const auto set_power = [&](RingConstant which, int exponent) {
    CHECK(BN_mod(number.get(), PowerOfTwo(exponent).get(), p.get(), context.get()));
    set(which, number);
  };

  set(kModulus, p);
  SetNegatedInverse(limbs_of(kModulus), limbs_of(kNegatedInverse));

  // An element is 2^radix_bits times its number, Store divides by W, and Load by W for each
  // other prime.
  const int width = 32 * limbs;
  set_power(kOne, radix_bits);
  set_power(kEnter, (widths.primes - 1) * width + 2 * radix_bits);
  set_power(kLeave, width);
  CHECK(BN_mod_mul(number.get(), number.get(), ToSecretBigNum(cofactor_inverse).get(), p.get(),
                   context.get()));
  set(kLeaveWeighted, number);

  const BigNum m = ToSecretBigNum({}), w = PowerOfTwo(width);
  CHECK(BN_lshift(m.get(), p.get(), width - BN_num_bits(p.get())));
  CHECK(BN_sub(number.get(), w.get(), m.get()));
  set(kComplement, number);
  CHECK(BN_div(number.get(), nullptr, PowerOfTwo(2 * width).get(), m.get(), context.get()));
  CHECK(BN_sub(number.get(), number.get(), w.get()));
  set(kReciprocal, number);
}

}  // namespace stampede::engine::positional
