#pragma once

#include <openssl/bn.h>

#include <cstdint>
#include <span>
#include <vector>

#include "base/openssl.h"
#include "cpu/modulus.h"
#include "engine/engine.h"
#include "rsa/private_key.h"

namespace stampede {

// A key prepared for the private operation:
//
//   blind -> an exponentiation for each prime -> unblind -> CRT -> check with e
//
// OpenSSL does the exponentiations, which are most of the time, and sees blinded numbers only.
// The rest runs on Modulus. OpenSSL's whole RSA operation is not used, because it derives 32
// blinding factors from one by squaring, shares them between threads under a lock, and hides a
// failed check by retrying. Here each operation has its own r, and needs no inverse: modulo each
// prime, with t = c * r^(e-1), c^d = t * (t * r)^(d-1).
//
// Immutable, so threads share it without a lock.
class CpuKey final : public ResidentKey {
 public:
  explicit CpuKey(const PrivateKey& key);

  // The modulus's length, and that of every block below.
  size_t size() const { return size_; }

  // Whether `output` is now input^d mod n. If not, it is as it was. `r` is fresh and random.
  bool Apply(ByteView input, ByteView r, std::span<uint8_t> output) const;

  // Whether output < n and output^e = input, from those bytes alone.
  bool Check(ByteView input, ByteView output) const;

 private:
  friend class CpuKeyPeer;  // Shows Valgrind where the secrets lie.

  // The work modulo one prime. It is done modulo a multiple of the prime that fills its top limb,
  // so that OpenSSL never finds a leading zero limb to trim: how often it did would tell the
  // prime's first bits.
  struct Share {
    Share(const PrivateKey& key, int index, const Modulus& n);

    Modulus prime;
    BigNum multiple;
    Modulus ring;  // Modulo `multiple`.
    BigNum d_minus_one;
    OpenSslPtr<BN_MONT_CTX, BN_MONT_CTX_free> montgomery;
    // The product of the other primes: its form modulo n, and its plain inverse modulo the prime.
    Limbs cofactor_form, cofactor_inverse;
  };

  size_t size_;
  uint64_t e_;
  Modulus n_;
  std::vector<Share> shares_;
};

}  // namespace stampede
