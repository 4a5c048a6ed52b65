#include "cpu/modulus.h"

#include <openssl/bn.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/log/check.h"
#include "base/openssl.h"

namespace stampede {
namespace {

using Wide = unsigned __int128;

uint64_t Low(Wide x) { return static_cast<uint64_t>(x); }
uint64_t High(Wide x) { return static_cast<uint64_t>(x >> 64); }

struct ColumnSum {
  // Adds x[i] * y[column - i] for each i from `first` to before `end`.
  [[gnu::always_inline]] void Add(std::span<const uint64_t> x, std::span<const uint64_t> y,
                                  size_t column, size_t first, size_t end) {
#pragma GCC unroll 4
    for (size_t i = first; i < end; ++i) {
      const Wide product = Wide{x[i]} * y[column - i];
      // The compiler would take twice the instructions, or a branch.
      asm("add %3, %0; adc %4, %1; adc $0, %2"
          : "+&r"(low), "+&r"(middle), "+r"(high)
          : "r"(Low(product)), "r"(High(product))
          : "cc");
    }
  }

  uint64_t low = 0, middle = 0, high = 0;
};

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

// (a * b + k * m) / R, a column at a time, with each digit of k chosen to clear its column. Since
// b < m, that is below 2m, so what is left over is one bit. The result takes k's place.
Limbs Modulus::Multiply(std::span<const uint64_t> a, const Limbs& b) const {
  const size_t limbs = size();
  Limbs k(limbs);
  ColumnSum sum;
  for (size_t column = 0; column < 2 * limbs; ++column) {
    const size_t first = column < limbs ? 0 : column - limbs + 1;
    sum.Add(a, b, column, first, std::min(column + 1, a.size()));
    sum.Add(k, m_, column, first, std::min(column, limbs));
    if (column < limbs) {
      k[column] = sum.low * negative_inverse_[0];
      sum.Add(k, m_, column, column, column + 1);
    } else {
      k[column - limbs] = sum.low;
    }
    sum = {sum.middle, sum.high, 0};
  }
  ReduceOnce(k, sum.low);
  return k;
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
