#include "rsa/private_key.h"

#include <openssl/bn.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/log/check.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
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

// Whether `half` is both d and the inverse of e, modulo prime - 1.
bool IsHalfExponent(ByteView half, const BIGNUM* prime, const BIGNUM* d, const BIGNUM* e,
                    BN_CTX* context) {
  const BigNum order = ToSecretBigNum({});
  const BigNum reduced = ToSecretBigNum({});
  CHECK(BN_sub(order.get(), prime, BN_value_one()));
  CHECK(BN_mod(reduced.get(), d, order.get(), context));
  return BN_cmp(reduced.get(), ToSecretBigNum(half).get()) == 0 &&
         IsReducedInverse(reduced.get(), e, order.get(), context);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const PrivateKey>> PrivateKey::Create(PublicKey public_key,
                                                                     PrivateNumbers numbers) {
  for (SecretBytes* number :
       {&numbers.d, &numbers.p, &numbers.q, &numbers.dp, &numbers.dq, &numbers.q_inverse}) {
    const ByteView digits = WithoutLeadingZeros(*number);
    // This also bounds the time that the arithmetic below can take.
    if (digits.size() > public_key.size()) return Inconsistent("one is longer than the modulus");
    *number = SecretBytes(digits.begin(), digits.end());
  }

  const BigNumContext context = NewBigNumContext();
  const BigNum n = ToBigNum(public_key.modulus());
  const BigNum e = NewBigNum(public_key.exponent());
  const BigNum d = ToSecretBigNum(numbers.d);
  const BigNum p = ToSecretBigNum(numbers.p);
  const BigNum q = ToSecretBigNum(numbers.q);

  // n is odd, so this makes p and q odd too.
  const BigNum product = ToSecretBigNum({});
  CHECK(BN_mul(product.get(), p.get(), q.get(), context.get()));
  if (BN_cmp(product.get(), n.get()) != 0) return Inconsistent("n is not p times q");
  if (BN_cmp(p.get(), q.get()) == 0) return Inconsistent("p equals q");

  const auto [shorter, longer] = std::minmax({BN_num_bits(p.get()), BN_num_bits(q.get())});
  if (shorter < kMinPrimeBits) {
    return absl::InvalidArgumentError(
        absl::StrFormat("a prime has %d bits, and each must have at least %d; generate a new key",
                        shorter, kMinPrimeBits));
  }

  if (!IsHalfExponent(numbers.dp, p.get(), d.get(), e.get(), context.get())) {
    return Inconsistent("d, dp and e disagree modulo p - 1");
  }
  if (!IsHalfExponent(numbers.dq, q.get(), d.get(), e.get(), context.get())) {
    return Inconsistent("d, dq and e disagree modulo q - 1");
  }
  if (!IsReducedInverse(ToSecretBigNum(numbers.q_inverse).get(), q.get(), p.get(), context.get())) {
    return Inconsistent("the CRT coefficient is not the inverse of q modulo p");
  }
  return std::shared_ptr<const PrivateKey>(
      new PrivateKey(std::move(public_key), std::move(numbers), SizeClassOf(longer)));
}

PrivateKey::PrivateKey(PublicKey public_key, PrivateNumbers numbers, SizeClass size_class)
    : public_key_(std::move(public_key)), numbers_(std::move(numbers)), size_class_(size_class) {}

}  // namespace stampede
