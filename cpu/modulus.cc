#include "cpu/modulus.h"

#include <openssl/bn.h>

#include <bit>
#include <utility>

#include "absl/log/check.h"
#include "base/openssl.h"

namespace stampede {
namespace {

using Wide = unsigned __int128;

uint64_t Low(Wide x) { return static_cast<uint64_t>(x); }
uint64_t High(Wide x) { return static_cast<uint64_t>(x >> 64); }

// a += b if `condition`. Returns the carry.
uint64_t AddIf(Mask condition, Limbs& a, const Limbs& b) {
  uint64_t carry = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const Wide sum = Wide{a[i]} + condition.Select(b[i], 0) + carry;
    a[i] = Low(sum);
    carry = High(sum);
  }
  return carry;
}

// a -= b. Returns the borrow.
uint64_t SubtractFrom(Limbs& a, const Limbs& b) {
  uint64_t borrow = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const Wide difference = Wide{a[i]} - b[i] - borrow;
    a[i] = Low(difference);
    borrow = High(difference) & 1;
  }
  return borrow;
}

// An odd number is its own inverse to 3 bits, and each of Newton's steps doubles that.
uint64_t InverseModulo2Power64(uint64_t odd) {
  uint64_t inverse = odd;
  for (int bits = 3; bits < 64; bits *= 2) inverse *= 2 - odd * inverse;
  return inverse;
}

}  // namespace

Limbs ToLimbs(ByteView big_endian) {
  Limbs number((big_endian.size() + 7) / 8);
  for (size_t i = 0; i < big_endian.size(); ++i) {
    number[i / 8] |= uint64_t{big_endian[big_endian.size() - 1 - i]} << (8 * (i % 8));
  }
  return number;
}

void FromLimbs(const Limbs& number, std::span<uint8_t> big_endian) {
  for (size_t i = 0; i < big_endian.size(); ++i) {
    big_endian[big_endian.size() - 1 - i] = number[i / 8] >> (8 * (i % 8)) & 0xff;
  }
}

Modulus::Modulus(ByteView big_endian)
    : m_(ToLimbs(big_endian)), negative_inverse_({-InverseModulo2Power64(m_[0])}) {
  const BigNum r_squared = ToSecretBigNum({});
  CHECK(BN_set_bit(r_squared.get(), static_cast<int>(2 * 64 * size())));
  CHECK(BN_mod(r_squared.get(), r_squared.get(), ToSecretBigNum(big_endian).get(),
               NewBigNumContext().get()));
  r_squared_ = ToLimbs(ToSecretBytes(r_squared.get()));
  r_squared_.resize(size());
}

// Horner's rule in base R. A product with R^2 multiplies by R, and also gives a digit's form.
Limbs Modulus::Enter(const Limbs& number) const {
  Limbs form(size());
  for (size_t end = number.size(); end > 0;) {
    const size_t begin = (end - 1) / size() * size();
    if (end != number.size()) form = Multiply(form, r_squared_);
    form =
        Add(std::move(form), Multiply(std::span(number).subspan(begin, end - begin), r_squared_));
    end = begin;
  }
  return form;
}

Limbs Modulus::Leave(const Limbs& form) const { return Multiply(Limbs{1}, form); }

// Each round makes t = (t + digit * b + k * m) / 2^64, with the k that makes the division exact.
// Since b < m, t < 2m holds throughout, so `top` is one bit. No Wide overflows, because
// (2^64 - 1)^2 + 2 * (2^64 - 1) = 2^128 - 1.
Limbs Modulus::Multiply(std::span<const uint64_t> a, const Limbs& b) const {
  const size_t limbs = size();
  Limbs t(limbs);
  uint64_t top = 0;
  for (size_t i = 0; i < limbs; ++i) {
    const uint64_t digit = i < a.size() ? a[i] : 0;
    Wide product = Wide{digit} * b[0] + t[0];
    const uint64_t k = Low(product) * negative_inverse_[0];
    Wide reduced = Wide{k} * m_[0] + Low(product);
    for (size_t j = 1; j < limbs; ++j) {
      product = Wide{digit} * b[j] + t[j] + High(product);
      reduced = Wide{k} * m_[j] + Low(product) + High(reduced);
      t[j - 1] = Low(reduced);
    }
    const Wide last = Wide{top} + High(product) + High(reduced);
    t[limbs - 1] = Low(last);
    top = High(last);
  }
  ReduceOnce(t, top);
  return t;
}

Limbs Modulus::Power(const Limbs& base, uint64_t exponent) const {
  Limbs power = base;
  for (uint64_t bit = std::bit_floor(exponent) >> 1; bit != 0; bit >>= 1) {
    power = Multiply(power, power);
    if ((exponent & bit) != 0) power = Multiply(power, base);
  }
  return power;
}

Limbs Modulus::Add(Limbs a, const Limbs& b) const {
  const uint64_t carry = AddIf(Mask::FromBit(1), a, b);
  ReduceOnce(a, carry);
  return a;
}

Mask Modulus::Exceeds(Limbs number) const { return Mask::FromBit(SubtractFrom(number, m_)); }

void Modulus::ReduceOnce(Limbs& x, uint64_t top) const {
  // top = 1 gives x < 2m - R < m, which forces a borrow. So borrow - top is a single bit, set
  // exactly when the whole number was below m already.
  const uint64_t borrow = SubtractFrom(x, m_);
  AddIf(Mask::FromBit(borrow - top), x, m_);
}

}  // namespace stampede
