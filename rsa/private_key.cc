#include "rsa/private_key.h"

#include <openssl/bn.h>

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/log/check.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/key_memory.h"
#include "base/openssl.h"

namespace stampede {
namespace {

absl::Status Inconsistent(std::string_view fault) {
  return absl::InvalidArgumentError(absl::StrCat("the key's numbers are inconsistent (", fault,
                                                 "); export it again from its source"));
}

// Whether a < m and a * b = 1 modulo m.
bool IsReducedInverse(const BIGNUM* a, const BIGNUM* b, const BIGNUM* m, BN_CTX* context) {
  const BigNum product = ToSecretBigNum({});
  CHECK(BN_mod_mul(product.get(), a, b, m, context));
  return BN_cmp(a, m) < 0 && BN_is_one(product.get());
}

// Whether `exponent` is both d and the inverse of e, modulo prime - 1.
bool IsCrtExponent(ByteView exponent, const BIGNUM* prime, const BIGNUM* d, const BIGNUM* e,
                   BN_CTX* context) {
  const BigNum order = ToSecretBigNum({});
  const BigNum reduced = ToSecretBigNum({});
  CHECK(BN_sub(order.get(), prime, BN_value_one()));
  CHECK(BN_mod(reduced.get(), d, order.get(), context));
  return BN_cmp(reduced.get(), ToSecretBigNum(exponent).get()) == 0 &&
         IsReducedInverse(reduced.get(), e, order.get(), context);
}

// Of the primes before `end`, apart from `skipped`.
BigNum ProductOfPrimes(const PrivateNumbers& numbers, size_t end, size_t skipped = SIZE_MAX) {
  const BigNumContext context = NewBigNumContext();
  BigNum product = ToSecretBigNum(Bytes{1});
  for (size_t i = 0; i < end; ++i) {
    if (i == skipped) continue;
    CHECK(BN_mul(product.get(), product.get(), ToSecretBigNum(numbers.factors[i].prime).get(),
                 context.get()));
  }
  return product;
}

// Without leading zeros. Nothing if a number is still longer than `longest`.
std::optional<PrivateNumbers> CopyToKeyMemory(const PrivateNumbers& numbers, size_t longest) {
  const KeyMemoryScope key_memory;
  bool fits = true;
  const auto copy = [&](ByteView number) {
    const ByteView digits = WithoutLeadingZeros(number);
    fits &= digits.size() <= longest;
    return fits ? SecretBytes(digits.begin(), digits.end()) : SecretBytes();
  };
  PrivateNumbers kept = {.d = copy(numbers.d)};
  for (const auto& [prime, exponent, coefficient] : numbers.factors) {
    kept.factors.push_back({copy(prime), copy(exponent), copy(coefficient)});
  }
  return fits ? std::optional(std::move(kept)) : std::nullopt;
}

// Gives the length of the longest prime.
absl::StatusOr<int> CheckPrimes(const PublicKey& key, const PrivateNumbers& numbers) {
  // n is odd, so this makes the primes odd too.
  const size_t count = numbers.factors.size();
  if (BN_cmp(ProductOfPrimes(numbers, count).get(), ToBigNum(key.modulus()).get()) != 0) {
    return Inconsistent(count == 2 ? "n is not p times q" : "n is not the product of the primes");
  }
  if (numbers.factors[0].prime == numbers.factors[1].prime) return Inconsistent("p equals q");

  const int least = ShortestPrimeBits(key.bits(), static_cast<int>(count));
  int longest = 0;
  for (const PrivateNumbers::Factor& factor : numbers.factors) {
    const int bits = BN_num_bits(ToSecretBigNum(factor.prime).get());
    if (bits < least) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "a prime has %d bits, and each must have at least %d; generate a new key", bits, least));
    }
    longest = std::max(longest, bits);
  }
  return longest;
}

// A prime that repeats has no coefficient, so this refuses it.
absl::Status CheckCrtValues(const PublicKey& key, const PrivateNumbers& numbers) {
  const BigNumContext context = NewBigNumContext();
  const BigNum e = NewBigNum(key.exponent()), d = ToSecretBigNum(numbers.d);
  for (size_t i = 0; i < numbers.factors.size(); ++i) {
    const PrivateNumbers::Factor& factor = numbers.factors[i];
    BigNum inverted = ProductOfPrimes(numbers, i), prime = ToSecretBigNum(factor.prime);
    if (!IsCrtExponent(factor.exponent, prime.get(), d.get(), e.get(), context.get())) {
      return Inconsistent(absl::StrCat("d, e and the CRT exponent of prime ", i + 1, " disagree"));
    }
    if (i == 1) std::swap(inverted, prime);
    if (i > 0 && !IsReducedInverse(ToSecretBigNum(factor.coefficient).get(), inverted.get(),
                                   prime.get(), context.get())) {
      return Inconsistent(absl::StrCat("the CRT coefficient of prime ", i + 1, " is wrong"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<const PrivateKey>> PrivateKey::Create(
    PublicKey public_key, const PrivateNumbers& numbers) {
  const int bits = public_key.bits(), primes = static_cast<int>(numbers.factors.size());
  if (primes < 2 || primes > MostPrimes(bits)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the key has %d primes, and one of %d bits may have 2 to %d; generate a new key", primes,
        bits, MostPrimes(bits)));
  }
  // This also bounds the time that the checks can take.
  std::optional<PrivateNumbers> kept = CopyToKeyMemory(numbers, public_key.size());
  if (!kept) return Inconsistent("one is longer than the modulus");
  const absl::StatusOr<int> longest = CheckPrimes(public_key, *kept);
  if (!longest.ok()) return longest.status();
  if (absl::Status status = CheckCrtValues(public_key, *kept); !status.ok()) return status;
  return std::shared_ptr<const PrivateKey>(new PrivateKey(std::move(public_key), *std::move(kept),
                                                          SizeClassOf({primes, *longest, bits})));
}

PrivateKey::PrivateKey(PublicKey public_key, PrivateNumbers numbers, SizeClass size_class)
    : public_key_(std::move(public_key)), numbers_(std::move(numbers)), size_class_(size_class) {}

Cofactor PrivateKey::ExposeSecretCofactor(int prime) const {
  const BigNum product = ProductOfPrimes(numbers_, numbers_.factors.size(), prime);
  const BigNum inverse = ToSecretBigNum({});
  CHECK(BN_mod_inverse(inverse.get(), product.get(),
                       ToSecretBigNum(numbers_.factors[prime].prime).get(),
                       NewBigNumContext().get()));
  return {ToSecretBytes(product.get()), ToSecretBytes(inverse.get())};
}

}  // namespace stampede
