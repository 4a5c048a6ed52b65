#include "gpu/arithmetic/rns/bases.h"

#include <openssl/bn.h>

#include <algorithm>
#include <cstdint>
#include <memory>

#include "absl/base/no_destructor.h"
#include "absl/log/check.h"
#include "base/openssl.h"
#include "base/secret_bytes.h"
#include "engine/arithmetic/limbs.h"
#include "engine/arithmetic/ring.h"
#include "gpu/arithmetic/rns/channel.h"

namespace stampede::engine::gpu::rns {
namespace {

// These divide, so they are for public numbers only.
uint32_t TimesVarTime(uint64_t x, uint64_t y, uint32_t m) { return Low(x % m * (y % m) % m); }

uint32_t PowerVarTime(uint32_t x, uint32_t exponent, uint32_t m) {
  uint32_t power = 1;
  for (; exponent != 0; exponent /= 2, x = TimesVarTime(x, x, m)) {
    if (exponent % 2 == 1) power = TimesVarTime(power, x, m);
  }
  return power;
}

uint32_t InverseVarTime(uint32_t x, uint32_t m) { return PowerVarTime(x, m - 2, m); }
uint32_t RemainderVarTime(const BigNum& x, uint32_t m) { return Low(BN_mod_word(x.get(), m)); }

BigNum QuotientVarTime(const BigNum& x, uint32_t divisor) {
  BigNum quotient(BN_dup(x.get()));
  CHECK_EQ(BN_div_word(quotient.get(), divisor), 0U);
  return quotient;
}

uint32_t PrimeBelow(uint32_t limit) {
  for (uint32_t candidate = (limit - 2) | 1;; candidate -= 2) {
    uint32_t factor = 3;
    while (factor * factor <= candidate && candidate % factor != 0) factor += 2;
    if (factor * factor > candidate) return candidate;
  }
}

// Returns 2^32 / x mod m, by Fermat's theorem. Secret: x.
uint32_t ScaledInverse(uint32_t x, Modulus m) {
  // In Montgomery's form x stands for x / 2^32, so the power stands for the result.
  uint32_t power = x;
  for (int bit = 28; bit >= 0; --bit) {
    power = MultiplyReduced(power, power, m);
    if ((m.value - 2) >> bit & 1) power = MultiplyReduced(power, x, m);
  }
  return MultiplyReduced(1, power, m);
}

template <int kLimbs>
SecretVector<uint32_t> ToLittleLimbs(const BIGNUM* number) {
  SecretVector<uint32_t> limbs(kLimbs);
  CHECK_GT(BN_bn2nativepad(number, reinterpret_cast<uint8_t*>(limbs.data()), 4 * kLimbs), 0);
  return limbs;
}

TwoParts SplitVarTime(uint32_t x, uint32_t radix) { return {x % radix, x / radix}; }

}  // namespace

template <int kBits>
const Bases<kBits>& Bases<kBits>::Get() {
  static const absl::NoDestructor<Bases> bases{Bases()};
  return *bases;
}

template <int kBits>
Bases<kBits>::Bases()
    : tables_(std::make_unique<typename Layout::Tables>()), m_(NewBigNum(1)), n_(NewBigNum(1)) {
  uint32_t prime = 0;
  for (int channel = 0; channel < 2 * Layout::kChannels; ++channel) {
    const bool in_a = channel < Layout::kChannels;
    const Base base = in_a ? Layout::Bounds::kA : Layout::Bounds::kB;
    prime = PrimeBelow(channel % Layout::kChannels == 0 ? base.top : prime);
    CHECK_GE(prime, base.bottom());
    if (!in_a) tables_->wraps[channel - Layout::kChannels] = Divider::By(kWord % prime);
    tables_->moduli.at[channel / 4][channel % 4] = {prime, 0 - WordInverse(prime)};
    tables_->moduli.negated[channel / 4][channel % 4] = 0 - prime;
    if (channel < Layout::kChannels + Layout::kChannelsB) {
      CHECK(BN_mul_word(in_a ? m_.get() : n_.get(), prime));
    }
    scale_.push_back(
        in_a ? 1 : TimesVarTime(kWord, InverseVarTime(RemainderVarTime(m_, prime), prime), prime));
    limb_scale_.push_back(
        TimesVarTime(scale_.back(), PowerVarTime(2, 32 * (kLimbs + 1), prime), prime));
  }
  FillFirstExtension(tables_->for_wgmma);
  FillFirstExtension(tables_->for_lanes);
  FillSecondExtension(tables_->for_wgmma);
  FillSecondExtension(tables_->for_lanes);
  FillFromBytes();
}

// Byte b of channel i stands for (2^(8b + 32) / (M / m_i) mod m_i) * M / m_i.
template <int kBits>
template <class Extensions>
void Bases<kBits>::FillFirstExtension(Extensions& extensions) {
  for (int i = 0; i < Layout::kChannels; ++i) {
    const uint32_t m = modulus(i).value;
    const BigNum cofactor = QuotientVarTime(m_, m);
    const uint32_t inverse = InverseVarTime(RemainderVarTime(cofactor, m), m);
    for (int byte = 0; byte < 4; ++byte) {
      tables_->byte_weights[i][byte] = TimesVarTime(uint64_t{1} << (8 * byte + 32), inverse, m);
    }
    for (int j = 0; j < Layout::kChannels; ++j) {
      const uint32_t n = modulus(Layout::kChannels + j).value;
      const uint32_t residue = RemainderVarTime(cofactor, n);
      tables_->cofactors[i][j] = TimesVarTime(residue, PowerVarTime(2, 64, n), n);
      for (int byte = 0; byte < 4; ++byte) {
        const uint32_t entry = TimesVarTime(tables_->byte_weights[i][byte], residue, n);
        extensions.a_to_b.Set(4 * i + byte, j, SplitVarTime(entry, Layout::kRadixB));
      }
    }
  }
}

// Byte b of channel j stands for E = (2^(8b) / (sigma * N / n_j) mod n_j) * N / n_j, and byte b of
// beta for -2^(8b) * N. Each goes into base A, and into limbs.
template <int kBits>
template <class Extensions>
void Bases<kBits>::FillSecondExtension(Extensions& extensions) {
  const auto set_row = [&](int row, const BigNum& magnitude, bool negative) {
    for (int i = 0; i < Layout::kChannels; ++i) {
      const uint32_t m = modulus(i).value, residue = RemainderVarTime(magnitude, m);
      const uint32_t entry = negative ? (m - residue) % m : residue;
      extensions.b_to_a.matrix.Set(row, i, SplitVarTime(entry, Layout::kRadixA));
    }
    const SecretVector<uint32_t> limbs = ToLittleLimbs<kLimbs + 8>(magnitude.get());
    uint32_t borrow = 0;
    for (int i = 0; i <= kLimbs; ++i) {
      const uint32_t limb = negative ? SubtractLimb(0, limbs[i], borrow) : limbs[i];
      tables_->to_limbs.Set(row, i, SplitVarTime(limb, 1 << 16));
    }
  };

  for (int row = 0; row < 4 * Layout::kChannelsB; ++row) {
    const int channel = Layout::kChannels + row / 4;
    const uint32_t n = modulus(channel).value;
    BigNum e = QuotientVarTime(n_, n);
    const uint32_t weight = TimesVarTime(
        uint64_t{1} << (8 * (row % 4)),
        InverseVarTime(TimesVarTime(scale_[channel], RemainderVarTime(e, n), n), n), n);
    CHECK(BN_mul_word(e.get(), weight));
    set_row(row, e, false);

    const uint64_t fraction = ((uint64_t{weight} << 16) + n - 1) / n;  // E / N, rounded up.
    CHECK_LT(fraction, 1U << 16);
    for (int column = 0; column < 8; ++column) {
      extensions.b_to_a.fractions[row / kStepBytes].At(row % kStepBytes, column) =
          static_cast<uint8_t>(fraction >> (8 * (column % 2)));
    }
  }
  for (int byte = 0; byte < 2; ++byte) {
    const BigNum multiple = NewBigNum();
    CHECK(BN_lshift(multiple.get(), n_.get(), 8 * byte));
    set_row(4 * Layout::kChannelsB + byte, multiple, true);
  }
}

template <int kBits>
void Bases<kBits>::FillFromBytes() {
  for (int channel = 0; channel < 2 * Layout::kChannels; ++channel) {
    const uint32_t m = modulus(channel).value;
    uint32_t weight = TimesVarTime(kWord, kWord, m);
    for (int row = 4 * Layout::kPartLimbs - 1; row >= 0;
         --row, weight = TimesVarTime(weight, 256, m)) {
      tables_->from_bytes.Set(row, channel, SplitVarTime(weight, Layout::kRadixA));
    }
  }
}

template <int kBits>
void Bases<kBits>::SetResidues(const BIGNUM* number, typename Layout::Residues& residues) const {
  const SecretVector<uint32_t> limbs = ToLittleLimbs<kLimbs>(number);
  for (int channel = 0; channel < 2 * Layout::kChannels; ++channel) {
    const Modulus m = modulus(channel);
    uint32_t residue = 0;  // Horner's rule from the low end; limb_scale_ undoes its divisions.
    for (const uint32_t limb : limbs) residue = Redc(uint64_t{residue} + limb, m);
    residues.At(channel % 4, channel / 4) = MultiplyReduced(residue, limb_scale_[channel], m);
  }
}

template <int kBits>
void Bases<kBits>::MakePrime(ByteView p_bytes, ByteView cofactor_inverse,
                             typename Layout::Prime& prime) const {
  const BigNumContext context = NewBigNumContext();
  const BigNum p = ToSecretBigNum(p_bytes);
  std::ranges::copy(ToLittleLimbs<kLimbs>(p.get()), prime.limbs);
  prime.negated_inverse = 0 - WordInverse(prime.limbs[0]);

  SetResidues(p.get(), prime.factors);
  for (int channel = 0; channel < 2 * Layout::kChannels; ++channel) {
    const Modulus m = modulus(channel);
    uint32_t& factor = prime.factors.At(channel % 4, channel / 4);
    factor = channel < Layout::kChannels
                 ? SubtractIfFits(m.value - ScaledInverse(factor, m), m.value)
                 : MultiplyReduced(factor, TimesVarTime(scale_[channel], kWord, m.value), m);
  }

  const auto times = [&](const BigNum& x, const BigNum& y) {
    BigNum product = ToSecretBigNum({});
    CHECK(BN_mod_mul(product.get(), x.get(), y.get(), p.get(), context.get()));
    return product;
  };
  // An element is M times its number, a product is divided by M, and Store divides by 2^32.
  const BigNum unit = NewBigNum(1), word = NewBigNum(kWord), one = times(m_, unit);
  SetResidues(one.get(), prime.constants[kOne]);
  SetResidues(unit.get(), prime.constants[kEnter]);
  SetResidues(word.get(), prime.constants[kLeave]);
  SetResidues(times(word, ToSecretBigNum(cofactor_inverse)).get(), prime.constants[kLeaveWeighted]);
  const BigNum part = NewBigNum();
  CHECK(BN_set_bit(part.get(), 32 * Layout::kPartLimbs));
  BigNum weight = times(one, one);
  for (typename Layout::Residues& residues : prime.part_weights) {
    SetResidues(weight.get(), residues);
    weight = times(weight, part);
  }
}

template class Bases<683>;
template class Bases<1024>;
template class Bases<1536>;
template class Bases<2048>;

}  // namespace stampede::engine::gpu::rns
