#include "rsa/test_keys.h"

#include <openssl/bn.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <numeric>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "rsa/evp_key.h"
#include "rsa/hash.h"
#include "rsa/key_generation.h"

namespace stampede {
namespace {

Bytes PseudorandomBytes(size_t size, const std::string& seed) {
  Bytes bytes(size);
  XorWithMgf1(Hash::kSha256, AsBytes(seed), bytes);
  return bytes;
}

// Fermat's test alone, which is many times quicker than OpenSSL's and enough for chance numbers.
// The base is not 2, which fools it next to powers of two.
bool LooksPrime(const BIGNUM* odd, BN_CTX* context) {
  for (BN_ULONG divisor = 3; divisor < 4000; divisor += 2) {
    if (BN_mod_word(odd, divisor) == 0) return false;
  }
  const BigNum power = NewBigNum();
  CHECK(BN_mod_exp_mont_word(power.get(), 3, odd, odd, context, nullptr));
  return BN_is_word(power.get(), 3);
}

// The top bits are set, so that the lengths of `primes` such primes add up in their product.
Bytes PseudorandomPrime(int bits, int primes, uint64_t e, const std::string& seed) {
  const BigNum start = ToBigNum(PseudorandomBytes(bits / 8 + 2, seed));
  CHECK(BN_mask_bits(start.get(), bits));
  for (int i = 1; i <= std::min(primes, 3); ++i) CHECK(BN_set_bit(start.get(), bits - i));
  return NextPrime(start.get(), Direction::kUp, e);
}

Bytes Power(ByteView base, const BIGNUM* exponent, const PublicKey& key) {
  const BigNum power = NewBigNum();
  CHECK(BN_mod_exp(power.get(), ToBigNum(base).get(), exponent, ToBigNum(key.modulus()).get(),
                   NewBigNumContext().get()));
  Bytes result(key.size());
  CHECK_GT(BN_bn2binpad(power.get(), result.data(), static_cast<int>(result.size())), 0);
  return result;
}

}  // namespace

std::shared_ptr<const PrivateKey> TestKey(int p_bits, int q_bits, uint64_t e, int index) {
  return TestKey(std::vector{p_bits, q_bits}, e, index);
}

std::shared_ptr<const PrivateKey> TestKey(const std::vector<int>& prime_bits, uint64_t e,
                                          int index) {
  static std::mutex mutex;
  static std::map<std::string, std::shared_ptr<const PrivateKey>> cache;
  const std::string seed = absl::StrCat(absl::StrJoin(prime_bits, " "), " ", e, " ", index);
  const std::scoped_lock lock(mutex);
  std::shared_ptr<const PrivateKey>& key = cache[seed];
  if (key == nullptr) {
    std::vector<Bytes> primes;
    for (const int bits : prime_bits) {
      const std::string name(1, "pqrst"[primes.size()]);
      primes.push_back(PseudorandomPrime(bits, static_cast<int>(prime_bits.size()), e,
                                         absl::StrCat(seed, " ", name)));
    }
    key = KeyFromPrimes(primes, e);
    CHECK_EQ(key->public_key().bits(), std::reduce(prime_bits.begin(), prime_bits.end()));
  }
  return key;
}

std::shared_ptr<const PrivateKey> TestKeyOfSize(KeySize size, uint64_t e, int index) {
  const int bits = std::min(size.modulus_bits, kMaxModulusBits);
  std::vector<int> prime_bits(size.primes, bits / size.primes);
  for (int i = 0; i < bits % size.primes; ++i) ++prime_bits[i];
  return TestKey(prime_bits, e, index);
}

std::shared_ptr<const PrivateKey> KeyFromPrimes(const std::vector<Bytes>& primes, uint64_t e) {
  return DeriveKeyVarTime(primes, e).value();
}

std::vector<Bytes> PrimesOf(const PrivateKey& key) {
  std::vector<Bytes> primes;
  for (const PrivateNumbers::Factor& factor : key.ExposeSecretNumbers().factors) {
    primes.emplace_back(factor.prime.begin(), factor.prime.end());
  }
  return primes;
}

Bytes NextPrime(const BIGNUM* start, Direction direction, uint64_t e) {
  const BigNumContext context = NewBigNumContext();
  const BigNum candidate(BN_dup(start));
  const auto step = direction == Direction::kUp ? BN_add_word : BN_sub_word;
  if (!BN_is_odd(candidate.get())) CHECK(step(candidate.get(), 1));
  while (std::gcd(BN_mod_word(candidate.get(), e) + e - 1, e) != 1 ||
         !LooksPrime(candidate.get(), context.get())) {
    CHECK(step(candidate.get(), 2));
  }
  return ToBytes(candidate.get());
}

Bytes ReferencePrivateOperation(const PrivateKey& key, ByteView input) {
  return Power(input, ToBigNum(key.ExposeSecretNumbers().d).get(), key.public_key());
}

Bytes ReferencePublicOperation(const PublicKey& key, ByteView input) {
  return Power(input, NewBigNum(key.exponent()).get(), key);
}

Bytes TestInput(const PublicKey& key, int seed) {
  return Power(PseudorandomBytes(key.size() + 8, absl::StrCat(seed)), BN_value_one(), key);
}

std::string TestPem(const PrivateKey& key) { return std::string(AsText(ToPem(key))); }

}  // namespace stampede
