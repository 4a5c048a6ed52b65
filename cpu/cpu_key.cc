#include "cpu/cpu_key.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/log/check.h"
#include "absl/log/die_if_null.h"
#include "base/key_memory.h"
#include "rsa/constant_time.h"

namespace stampede {
namespace {

static_assert(std::endian::native == std::endian::little, "limbs are passed as bytes");

std::span<uint8_t> BytesOf(Limbs& limbs) {
  return {reinterpret_cast<uint8_t*>(limbs.data()), limbs.size() * sizeof(uint64_t)};
}

BigNum BlindedToBigNum(Limbs limbs) {
  // OpenSSL branches on the top limb, to trim it. Blinding has made it random.
  limbs.back() = Declassify(limbs.back());
  // OpenSSL skips leading zero bytes as it reads. A limb on top, cut off after, leaves it none.
  const int bits = static_cast<int>(64 * limbs.size());
  limbs.push_back(1);
  const ByteView bytes = BytesOf(limbs);
  BigNum number = ToSecretBigNum({});
  CHECK(BN_lebin2bn(bytes.data(), static_cast<int>(bytes.size()), number.get()));
  CHECK(BN_mask_bits(number.get(), bits));
  return number;
}

Limbs BigNumToLimbs(const BIGNUM* number, size_t size) {
  Limbs limbs(size);
  const std::span<uint8_t> bytes = BytesOf(limbs);
  CHECK_GT(BN_bn2lebinpad(number, bytes.data(), static_cast<int>(bytes.size())), 0);
  return limbs;
}

// An odd multiple of `prime` with as many limbs, and at most one leading zero bit.
BigNum FillTopLimb(ByteView prime) {
  BigNum multiple = ToSecretBigNum(prime);
  const int spare_bits = -BN_num_bits(multiple.get()) & 63;
  CHECK(BN_mul_word(multiple.get(), ((uint64_t{1} << spare_bits) - 1) | 1));
  return multiple;
}

// One operation, modulo one prime.
class Blinded {
 public:
  Blinded(const Modulus& ring, const Limbs& c, const Limbs& r, uint64_t e) : ring_(ring) {
    const Limbs r_form = ring.Enter(r);
    t_form_ = ring.Multiply(ring.Enter(c), ring.Power(r_form, e - 1));
    base_ = BlindedToBigNum(ring.Leave(ring.Multiply(t_form_, r_form)));
  }

  // t * r, and the place for its (d-1)th power.
  const BIGNUM* base() const { return base_.get(); }
  BIGNUM* power() { return power_.get(); }

  Limbs Unblind() const {
    return ring_.Multiply(BigNumToLimbs(power_.get(), ring_.size()), t_form_);
  }

 private:
  const Modulus& ring_;
  Limbs t_form_;
  BigNum base_;
  BigNum power_ = ToSecretBigNum({});
};

}  // namespace

CpuKey::Share::Share(const PrivateKey& key, int index, const Modulus& n)
    : prime(key.ExposeSecretNumbers().factors[index].prime),
      multiple(FillTopLimb(key.ExposeSecretNumbers().factors[index].prime)),
      ring(ToSecretBytes(multiple.get())),
      d_minus_one(ToSecretBigNum(key.ExposeSecretNumbers().factors[index].exponent)),
      montgomery(ABSL_DIE_IF_NULL(BN_MONT_CTX_new())) {
  const BigNumContext context = NewBigNumContext();
  CHECK(BN_sub_word(d_minus_one.get(), 1));
  CHECK(BN_MONT_CTX_set(montgomery.get(), multiple.get(), context.get()));
  const Cofactor cofactor = key.ExposeSecretCofactor(index);
  cofactor_form = n.Enter(ToLimbs(cofactor.value));
  cofactor_inverse = ToLimbs(cofactor.inverse);
}

CpuKey::CpuKey(const PrivateKey& key)
    : size_(key.public_key().size()),
      e_(key.public_key().exponent()),
      n_(key.public_key().modulus()) {
  const KeyMemoryScope key_memory;
  for (int index = 0; index < key.primes(); ++index) shares_.emplace_back(key, index, n_);
}

bool CpuKey::Apply(ByteView input, ByteView r, std::span<uint8_t> output) const {
  const Limbs c = ToLimbs(input);
  const Limbs r_limbs = ToLimbs(r);
  std::vector<Blinded> blinded;
  blinded.reserve(shares_.size());
  for (const Share& share : shares_) blinded.emplace_back(share.ring, c, r_limbs, e_);

  const BigNumContext context = NewBigNumContext();
  for (size_t i = 0; i < shares_.size(); i += 2) {
    const Share& p = shares_[i];
    if (i + 1 == shares_.size()) {
      CHECK(BN_mod_exp_mont_consttime(blinded[i].power(), blinded[i].base(), p.d_minus_one.get(),
                                      p.multiple.get(), context.get(), p.montgomery.get()));
      break;
    }
    // Where the processor has AVX-512 IFMA, this runs two exponentiations at once.
    const Share& q = shares_[i + 1];
    CHECK(BN_mod_exp_mont_consttime_x2(blinded[i].power(), blinded[i].base(), p.d_minus_one.get(),
                                       p.multiple.get(), p.montgomery.get(), blinded[i + 1].power(),
                                       blinded[i + 1].base(), q.d_minus_one.get(), q.multiple.get(),
                                       q.montgomery.get(), context.get()));
  }

  // s is the sum of (c^d / cofactor mod p) * cofactor.
  Limbs s(n_.size());
  for (size_t i = 0; i < shares_.size(); ++i) {
    const Share& share = shares_[i];
    const Limbs weight =
        share.prime.Multiply(share.cofactor_inverse, share.prime.Enter(blinded[i].Unblind()));
    s = n_.Add(std::move(s), n_.Multiply(weight, share.cofactor_form));
  }
  SecretBytes result(size_);
  FromLimbs(s, result);
  if (!Check(input, result)) return false;
  std::ranges::copy(result, output.begin());
  return true;
}

bool CpuKey::Check(ByteView input, ByteView output) const {
  const Limbs s = ToLimbs(output);
  // The comparison is with the plain input, so a zeroed constant cannot make both sides zero.
  SecretBytes recovered(size_);
  FromLimbs(n_.Leave(n_.Power(n_.Enter(s), e_)), recovered);
  // Only a fault makes this false, and the caller is told of it.
  return Declassify(n_.Exceeds(s) & Mask::Equal(recovered, input));
}

}  // namespace stampede
