#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "base/secret_bytes.h"
#include "rsa/public_key.h"
#include "rsa/size_class.h"

namespace stampede {

// OpenSSL's limit, beyond which a prime is easier to find than the modulus is to factor.
constexpr int MostPrimes(int modulus_bits) {
  if (modulus_bits < 4096) return 3;
  return modulus_bits < 8192 ? 4 : 5;
}

// With more than two primes, 85% of an equal share.
constexpr int ShortestPrimeBits(int modulus_bits, int primes) {
  return primes == 2 ? 900 : (85 * modulus_bits + 100 * primes - 1) / (100 * primes);
}

// The secret numbers of RFC 8017's RSAPrivateKey, big-endian with no leading zeros.
struct PrivateNumbers {
  struct Factor {
    bool operator==(const Factor&) const = default;

    SecretBytes prime;
    SecretBytes exponent;  // d modulo prime - 1.
    // The first factor has none. The second's is its prime's inverse modulo the first. Any other's
    // is the inverse of the product of the primes before it, modulo its own.
    SecretBytes coefficient;
  };

  bool operator==(const PrivateNumbers&) const = default;

  SecretBytes d;                // As stored, so it may exceed lambda(n).
  std::vector<Factor> factors;  // p, q and any others.
};

// What the CRT needs for one prime: the product of the others, and that product's inverse modulo
// it.
struct Cofactor {
  SecretBytes value, inverse;
};

// A key whose numbers agree with each other, in key memory. Immutable.
class PrivateKey {
 public:
  // INVALID_ARGUMENT, with the cause, if the numbers are inconsistent or outside the limits.
  // Takes microseconds, so it does not test for primality: with a composite factor, an engine's
  // results fail their check.
  static absl::StatusOr<std::shared_ptr<const PrivateKey>> Create(PublicKey public_key,
                                                                  const PrivateNumbers& numbers);

  PrivateKey(const PrivateKey&) = delete;
  PrivateKey& operator=(const PrivateKey&) = delete;

  const PublicKey& public_key() const { return public_key_; }
  SizeClass size_class() const { return size_class_; }
  int primes() const { return static_cast<int>(numbers_.factors.size()); }

  // For engines and for implicit rejection. Named so that a search finds every use.
  const PrivateNumbers& ExposeSecretNumbers() const { return numbers_; }
  Cofactor ExposeSecretCofactor(int prime) const;

 private:
  PrivateKey(PublicKey public_key, PrivateNumbers numbers, SizeClass size_class);

  PublicKey public_key_;
  PrivateNumbers numbers_;
  SizeClass size_class_;
};

}  // namespace stampede
