#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "base/secret_bytes.h"
#include "rsa/public_key.h"
#include "rsa/size_class.h"

namespace stampede {

inline constexpr int kMinPrimeBits = 900;

// The secret numbers of RFC 8017's RSAPrivateKey, big-endian with no leading zeros.
struct PrivateNumbers {
  SecretBytes d;  // As stored, so it may exceed lambda(n).
  SecretBytes p, q;
  SecretBytes dp, dq;
  SecretBytes q_inverse;  // Modulo p.
};

// A two-prime key whose numbers agree with each other. Immutable.
class PrivateKey {
 public:
  // INVALID_ARGUMENT, with the cause, if the numbers are inconsistent or outside the limits.
  // Takes microseconds, so it does not test p and q for primality: with a composite factor, an
  // engine's results fail their check.
  static absl::StatusOr<std::shared_ptr<const PrivateKey>> Create(PublicKey public_key,
                                                                  PrivateNumbers numbers);

  PrivateKey(const PrivateKey&) = delete;
  PrivateKey& operator=(const PrivateKey&) = delete;

  const PublicKey& public_key() const { return public_key_; }
  SizeClass size_class() const { return size_class_; }

  // For engines and for implicit rejection. Named so that a search finds every use.
  const PrivateNumbers& ExposeSecretNumbers() const { return numbers_; }

 private:
  PrivateKey(PublicKey public_key, PrivateNumbers numbers, SizeClass size_class);

  PublicKey public_key_;
  PrivateNumbers numbers_;
  SizeClass size_class_;
};

}  // namespace stampede
