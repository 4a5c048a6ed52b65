#include "rsa/key_generation.h"

#include <openssl/rsa.h>

#include "absl/log/check.h"
#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "rsa/evp_key.h"
#include "rsa/key_completion.h"

namespace stampede {

absl::StatusOr<std::shared_ptr<const PrivateKey>> GenerateKey(int bits, int primes) {
  // OpenSSL would round an odd size down.
  if (bits < kMinModulusBits || bits > kMaxModulusBits || bits % 2 != 0) {
    return absl::InvalidArgumentError(
        absl::StrFormat("cannot generate a key of %d bits: the size must be even and from %d to %d",
                        bits, kMinModulusBits + 1, kMaxModulusBits));
  }
  if (primes < 2 || primes > MostPrimes(bits)) {
    return absl::InvalidArgumentError(
        absl::StrFormat("cannot generate a key of %d primes: one of %d bits may have 2 to %d",
                        primes, bits, MostPrimes(bits)));
  }
  const EvpKeyContext context(EVP_PKEY_CTX_new_from_name(nullptr, "RSA", nullptr));
  EVP_PKEY* key = nullptr;
  if (EVP_PKEY_keygen_init(context.get()) != 1 ||
      EVP_PKEY_CTX_set_rsa_keygen_bits(context.get(), bits) != 1 ||
      EVP_PKEY_CTX_set_rsa_keygen_primes(context.get(), primes) != 1 ||
      EVP_PKEY_generate(context.get(), &key) != 1) {
    return absl::InternalError("OpenSSL failed to generate a key");
  }
  return ToPrivateKey(EvpKey(key).get());
}

absl::StatusOr<std::shared_ptr<const PrivateKey>> DeriveKeyVarTime(std::span<const Bytes> primes,
                                                                   uint64_t e) {
  const BigNumContext context = NewBigNumContext();
  const BigNum n = NewBigNum(1), lambda = NewBigNum(1);
  PrivateNumbers numbers;
  for (const Bytes& bytes : primes) {
    const BigNum prime = ToBigNum(bytes), order = NewBigNum(), divisor = NewBigNum();
    numbers.factors.push_back({.prime = ToSecretBytes(prime.get())});
    CHECK(BN_mul(n.get(), n.get(), prime.get(), context.get()));
    CHECK(BN_sub(order.get(), prime.get(), BN_value_one()));
    CHECK(BN_gcd(divisor.get(), lambda.get(), order.get(), context.get()));
    CHECK(BN_div(order.get(), nullptr, order.get(), divisor.get(), context.get()));
    CHECK(BN_mul(lambda.get(), lambda.get(), order.get(), context.get()));
  }
  // Where there is none, it stays empty, which Create refuses.
  const BigNum d(BN_mod_inverse(nullptr, NewBigNum(e).get(), lambda.get(), context.get()));
  if (d != nullptr) numbers.d = ToSecretBytes(d.get());
  CompleteCrtValues(numbers);
  const absl::StatusOr<PublicKey> public_key = PublicKey::Create(ToBytes(n.get()), BigEndian(e));
  if (!public_key.ok()) return public_key.status();
  return PrivateKey::Create(*public_key, numbers);
}

}  // namespace stampede
