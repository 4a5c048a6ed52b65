#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/secret_bytes.h"
#include "rsa/constant_time.h"

// Fixed-width arithmetic for the few products around an exponentiation. OpenSSL's public functions
// will not do for them: each trims its result's leading zeros, so its time shows whether a
// plaintext is small, and that is enough to decrypt (Manger's attack).
//
// Every number here is secret. Branches and addresses depend on lengths alone.

namespace stampede {

// Least significant first.
using Limbs = SecretVector<uint64_t>;

Limbs ToLimbs(ByteView big_endian);
// Writes the low `big_endian.size()` bytes, of which `number` has at least as many.
void FromLimbs(const Limbs& number, std::span<uint8_t> big_endian);

// Montgomery arithmetic modulo an odd m > 1, with R = 2^(64 * size()). The form of x is x * R mod
// m. Unless said otherwise, arguments and results have size() limbs and are below m.
class Modulus {
 public:
  explicit Modulus(ByteView big_endian);

  size_t size() const { return m_.size(); }

  // The form of `number`, which has any length and value.
  Limbs Enter(const Limbs& number) const;
  Limbs Leave(const Limbs& form) const;

  // a * b / R mod m: a form from two forms, and a plain number from a form and a plain number.
  // `a` may have fewer limbs, and need not be below m.
  Limbs Multiply(std::span<const uint64_t> a, const Limbs& b) const;
  // Of a form. The exponent is positive, and public.
  Limbs Power(const Limbs& base, uint64_t exponent) const;
  Limbs Add(Limbs a, const Limbs& b) const;

  // Whether `number`, of any value, is below m.
  Mask Exceeds(Limbs number) const;

 private:
  friend class CpuKeyPeer;  // Shows Valgrind where the secrets lie.

  // Replaces x by (top * R + x) mod m. Requires top * R + x < 2m.
  void ReduceOnce(Limbs& x, uint64_t top) const;

  Limbs m_;
  Limbs r_squared_;         // R^2 mod m.
  Limbs negative_inverse_;  // One limb: -1 / m mod 2^64.
};

}  // namespace stampede
