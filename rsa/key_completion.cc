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

// n's primes, the largest first, or fewer factors than that if d is wrong. A factor counts as
// prime if de is 1 modulo one less than it.
std::vector<BigNum> FindPrimes(const ListedNumbers& listed, int most, BN_CTX* context) {
  const BigNum e = ToBigNum(listed.e), d = ToSecretBigNum(listed.d), product = NewSecret();
  std::vector<BigNum> factors;
  factors.push_back(ToSecretBigNum(listed.n));
  for (size_t i = 0; i < factors.size() && std::ssize(factors) < most;) {
    BIGNUM* whole = factors[i].get();
    CHECK(BN_mod_mul(product.get(), d.get(), e.get(), LessOne(whole).get(), context));
    BigNum part = BN_is_one(product.get()) ? nullptr : FindFactor(whole, e.get(), d.get(), context);
    if (part == nullptr) {
      ++i;
      continue;
    }
    CHECK(BN_div(whole, nullptr, whole, part.get(), context));
    factors.push_back(std::move(part));
  }
  std::ranges::sort(factors, [](auto& a, auto& b) { return BN_cmp(a.get(), b.get()) > 0; });
  return factors;
}

// Fills in the primes: all if none is listed, or the one that is missing.
void CompletePrimes(const ListedNumbers& listed, int most, PrivateNumbers& numbers) {
  const BigNumContext context = NewBigNumContext();
  if (listed.p.empty() && listed.q.empty()) {
    const std::vector<BigNum> primes = FindPrimes(listed, most, context.get());
    numbers.factors.resize(std::max<size_t>(primes.size(), 2));
    for (size_t i = 0; i < primes.size(); ++i) {
      numbers.factors[i].prime = ToSecretBytes(primes[i].get());
    }
    return;
  }
  const BigNum rest = ToSecretBigNum(listed.n);
  for (const PrivateNumbers::Factor& factor : numbers.factors) {
    const BigNum prime = ToSecretBigNum(factor.prime);
    if (BN_is_zero(prime.get())) continue;
    CHECK(BN_div(rest.get(), nullptr, rest.get(), prime.get(), context.get()));
  }
  for (PrivateNumbers::Factor& factor : numbers.factors) {
    if (factor.prime.empty()) factor.prime = ToSecretBytes(rest.get());
  }
}

}  // namespace

void CompleteCrtValues(PrivateNumbers& numbers) {
  const BigNumContext context = NewBigNumContext();
  const BigNum d = ToSecretBigNum(numbers.d), before = ToSecretBigNum(Bytes{1});
  const BigNum result = NewSecret();
  for (size_t i = 0; i < numbers.factors.size(); ++i) {
    PrivateNumbers::Factor& factor = numbers.factors[i];
    const BigNum prime = ToSecretBigNum(factor.prime);
    if (factor.exponent.empty() &&
        BN_nnmod(result.get(), d.get(), LessOne(prime.get()).get(), context.get()) == 1) {
      factor.exponent = ToSecretBytes(result.get());
    }
    const BIGNUM *inverted = before.get(), *modulus = prime.get();
    if (i == 1) std::swap(inverted, modulus);
    if (i > 0 && factor.coefficient.empty() &&
        BN_mod_inverse(result.get(), inverted, modulus, context.get()) != nullptr) {
      factor.coefficient = ToSecretBytes(result.get());
    }
    CHECK(BN_mul(before.get(), before.get(), prime.get(), context.get()));
  }
  ERR_clear_error();
}

absl::StatusOr<std::shared_ptr<const PrivateKey>> CompleteKey(const ListedNumbers& listed) {
  absl::StatusOr<PublicKey> public_key = PublicKey::Create(listed.n, listed.e);
  if (!public_key.ok()) return public_key.status();
  PrivateNumbers numbers = {
      .d = listed.d, .factors = {{listed.p, listed.dp}, {listed.q, listed.dq, listed.q_inverse}}};
  numbers.factors.insert(numbers.factors.end(), listed.others.begin(), listed.others.end());

  // Create refuses what is past these bounds, which bound the time that the arithmetic can take.
  const int most = MostPrimes(public_key->bits());
  const auto fits = [&](ByteView number) {
    return WithoutLeadingZeros(number).size() <= public_key->size();
  };
  if (std::ssize(numbers.factors) <= most && fits(listed.d) &&
      std::ranges::all_of(numbers.factors, fits, &PrivateNumbers::Factor::prime)) {
    CompletePrimes(listed, most, numbers);
    if (numbers.factors[1].prime.empty()) {
      return absl::InvalidArgumentError(
          "the key's numbers are inconsistent (d or a prime does not fit n and e); export it "
          "again from its source");
    }
    CompleteCrtValues(numbers);
  }
  return PrivateKey::Create(*std::move(public_key), numbers);
}

}  // namespace stampede
