#include "rsa/key_completion.h"

#include <openssl/bn.h>
#include <openssl/err.h>

#include <algorithm>
#include <utility>

#include "absl/log/check.h"
#include "absl/status/status.h"
#include "base/openssl.h"

namespace stampede {
namespace {

// Each finds a factor of a sound key at least half of the time.
constexpr int kMaxFactorTries = 40;

BigNum NewSecret() { return ToSecretBigNum({}); }

BigNum LessOne(const BIGNUM* number) {
  BigNum less = NewSecret();
  CHECK(BN_sub(less.get(), number, BN_value_one()));
  return less;
}

// A proper factor of the odd n, or null. As de - 1 is a multiple of every unit's order, squaring
// towards g^(de - 1) passes a square root of 1, and one other than -1 shares a factor with n
// (SP 800-56B, C.1).
BigNum FindFactor(const BIGNUM* n, const BIGNUM* e, const BIGNUM* d, BN_CTX* context) {
  const BigNum odd_part = NewSecret(), base = NewSecret(), minus_one = LessOne(n);
  CHECK(BN_mul(odd_part.get(), d, e, context));
  CHECK(BN_sub_word(odd_part.get(), 1));
  if (BN_cmp(odd_part.get(), BN_value_one()) < 0) return nullptr;
  int twos = 0;
  while (!BN_is_bit_set(odd_part.get(), twos)) ++twos;
  CHECK(BN_rshift(odd_part.get(), odd_part.get(), twos));

  for (int i = 0; i < kMaxFactorTries; ++i) {
    BigNum root = NewSecret(), square = NewSecret();
    CHECK(BN_priv_rand_range(base.get(), n));
    CHECK(BN_mod_exp_mont_consttime(square.get(), base.get(), odd_part.get(), n, context, nullptr));
    for (int step = 0; step < twos && !BN_is_one(square.get()); ++step) {
      std::swap(root, square);
      CHECK(BN_mod_sqr(square.get(), root.get(), n, context));
    }
    if (!BN_is_one(square.get())) return nullptr;
    if (BN_is_zero(root.get()) || BN_cmp(root.get(), minus_one.get()) == 0) continue;
    BigNum factor = NewSecret();
    CHECK(BN_gcd(factor.get(), LessOne(root.get()).get(), n, context));
    return factor;
  }
  return nullptr;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const PrivateKey>> CompleteKey(const ListedNumbers& listed) {
  absl::StatusOr<PublicKey> public_key = PublicKey::Create(listed.n, listed.e);
  if (!public_key.ok()) return public_key.status();
  const auto inconsistent = [] {
    return absl::InvalidArgumentError(
        "the key's numbers are inconsistent (d or a prime does not fit n and e); export it again "
        "from its source");
  };
  // This bounds the time that the arithmetic can take.
  for (const SecretBytes* number : {&listed.d, &listed.p, &listed.q}) {
    if (WithoutLeadingZeros(*number).size() > public_key->size()) return inconsistent();
  }

  const BigNumContext context = NewBigNumContext();
  const BigNum n = ToBigNum(listed.n), d = ToSecretBigNum(listed.d);
  BigNum p = ToSecretBigNum(listed.p), q = ToSecretBigNum(listed.q);
  const bool lacks_primes = listed.p.empty() && listed.q.empty();
  if (lacks_primes) p = FindFactor(n.get(), ToBigNum(listed.e).get(), d.get(), context.get());
  if (p == nullptr) return inconsistent();
  for (const auto& [missing, known] : {std::pair{q.get(), p.get()}, {p.get(), q.get()}}) {
    if (!BN_is_zero(missing) || BN_is_zero(known)) continue;
    CHECK(BN_div(missing, nullptr, n.get(), known, context.get()));
  }
  if (lacks_primes && BN_cmp(p.get(), q.get()) < 0) std::swap(p, q);

  // What cannot be computed comes out empty, which Create refuses.
  const BigNum result = NewSecret();
  const auto result_if = [&](bool computed) {
    ERR_clear_error();
    return computed ? ToSecretBytes(result.get()) : SecretBytes();
  };
  const auto half_exponent = [&](const SecretBytes& given, const BigNum& prime) {
    if (!given.empty()) return given;
    return result_if(BN_nnmod(result.get(), d.get(), LessOne(prime.get()).get(), context.get()));
  };
  return PrivateKey::Create(
      *std::move(public_key),
      {.d = listed.d,
       .p = ToSecretBytes(p.get()),
       .q = ToSecretBytes(q.get()),
       .dp = half_exponent(listed.dp, p),
       .dq = half_exponent(listed.dq, q),
       .q_inverse =
           listed.q_inverse.empty()
               ? result_if(BN_mod_inverse(result.get(), q.get(), p.get(), context.get()) != nullptr)
               : listed.q_inverse});
}

}  // namespace stampede
