#include <gtest/gtest.h>

#include "absl/log/check.h"
#include "cpu/cpu_key.h"
#include "rsa/test_keys.h"
#include "tests/constant_time/secrets.h"

namespace stampede {

class CpuKeyPeer {
 public:
  static void MarkSecrets(CpuKey& key) {
    for (const CpuKey::Share& share : key.shares_) {
      MarkModulus(share.prime);
      MarkModulus(share.ring);
      MarkNumber(share.d_minus_one.get());
      MarkSecret(share.cofactor_form);
      MarkSecret(share.cofactor_inverse);
    }
  }

 private:
  static void MarkModulus(const Modulus& modulus) {
    MarkSecret(modulus.m_);
    MarkSecret(modulus.r_squared_);
    MarkSecret(modulus.negative_inverse_);
  }

  // A BIGNUM is opaque, so it reads its own value again from marked bytes.
  static void MarkNumber(BIGNUM* number) {
    const SecretBytes bytes = ToSecretBytes(number);
    MarkSecret(std::span(bytes).subspan(1));  // OpenSSL shows its length, by the first byte.
    CHECK(BN_bin2bn(bytes.data(), static_cast<int>(bytes.size()), number));
  }
};

namespace {

// openssl.supp lists what OpenSSL may learn.
TEST(CpuKeyTest, HidesTheKeyTheInputAndTheBlinder) {
  // OpenSSL has one exponentiation for 1,024 bits, and another for the rest.
  for (const auto& key : {TestKey(1024, 1024), TestKey(1536, 1536), TestKey({683, 683, 682})}) {
    SCOPED_TRACE(key->public_key().bits());
    CpuKey resident(*key);
    const Bytes input = TestInput(key->public_key(), 0), r = TestInput(key->public_key(), 1);
    CpuKeyPeer::MarkSecrets(resident);
    MarkSecret(input);
    MarkSecret(r);
    Bytes output(input.size());
    bool verified = false;
    // OpenSSL asks for each prime whether the base is below its modulus, which it always is. That
    // branch is counted, because a suppression would cover the whole exponentiation.
    EXPECT_LE(CountLeaks([&] { verified = resident.Apply(input, r, output); }), key->primes());
    EXPECT_TRUE(verified);
    EXPECT_TRUE(IsSecret(output));
  }
}

}  // namespace
}  // namespace stampede
