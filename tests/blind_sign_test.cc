// RFC 9474 from end to end, with OpenSSL as the client and the verifier.

#define OPENSSL_SUPPRESS_DEPRECATED  // EVP has no way to give a PSS encoding unsigned.

#include <openssl/bn.h>
#include <openssl/evp.h>
#include <openssl/rsa.h>

#include "absl/log/check.h"
#include "base/openssl.h"
#include "rsa/evp_key.h"
#include "rsa/public_key_encoding.h"
#include "rsa/test_keys.h"
#include "tests/server_fixture.h"

namespace stampede {
namespace {

constexpr PssRestrictions kSha384 = {
    .hash = Hash::kSha384, .mgf1_hash = Hash::kSha384, .min_salt_length = 48};

// The client's side of RSABSSA-SHA384-PSS, for one prepared message.
class Blinder {
 public:
  Blinder(const PrivateKey& key, const std::string& message)
      : key_(key), signed_(SignRequestFor("", message)) {
    signed_.set_padding(v1::PADDING_PSS);
    signed_.set_hash(v1::HASH_SHA384);
    CHECK(BN_rand_range(r_.get(), n_.get()));
  }

  v1::BlindSignRequest Blind(const std::string& name) const {
    Bytes digest(48), encoded(key_.public_key().size());
    CHECK(EVP_Digest(signed_.message().data(), signed_.message().size(), digest.data(), nullptr,
                     EVP_sha384(), nullptr));
    const OpenSslPtr<RSA, RSA_free> rsa(EVP_PKEY_get1_RSA(ToEvpKey(key_.public_key()).get()));
    CHECK(RSA_padding_add_PKCS1_PSS(rsa.get(), encoded.data(), digest.data(), EVP_sha384(), 48));
    const BigNum x = NewBigNum();
    CHECK(BN_mod_exp(x.get(), r_.get(), RSA_get0_e(rsa.get()), n_.get(), context_.get()));
    v1::BlindSignRequest request;
    request.set_key(name);
    request.set_blinded_message(Multiply(encoded, x.get()));
    return request;
  }

  bool Finalizes(const std::string& blind_signature) const {
    const BigNum inverse(BN_mod_inverse(nullptr, r_.get(), n_.get(), context_.get()));
    return blind_signature.size() == key_.public_key().size() &&
           Verifies(key_, signed_, Multiply(AsBytes(blind_signature), inverse.get()));
  }

 private:
  std::string Multiply(ByteView block, const BIGNUM* factor) const {
    const BigNum product = ToBigNum(block);
    CHECK(BN_mod_mul(product.get(), product.get(), factor, n_.get(), context_.get()));
    Bytes bytes(block.size());
    BN_bn2binpad(product.get(), bytes.data(), bytes.size());
    return std::string(AsText(bytes));
  }

  const PrivateKey& key_;
  v1::SignRequest signed_;
  const BigNum n_ = ToBigNum(key_.public_key().modulus()), r_ = NewBigNum();
  const BigNumContext context_ = NewBigNumContext();
};

class BlindSignTest : public ServerFixture {
 protected:
  void SetUp() override {
    StartWith({.key_files = {{"tokens.pem", std::string(AsText(ToPem(JwtKey(), kSha384)))},
                             {"tokens.yaml", "purpose: blind_sign\n"},
                             {"wide.pem", TestPem(WideKey())},
                             {"wide.yaml", "purpose: blind_sign\n"},
                             {"jwt.pem", TestPem(OldJwtKey())}}});
  }
};

TEST_F(BlindSignTest, FinalizedSignatureVerifies) {
  const Blinder blinder(JwtKey(), "a token");
  const auto response = client->Get<v1::BlindSignResponse>("BlindSign", blinder.Blind("tokens"));
  EXPECT_EQ(response.key_version(), 1);
  EXPECT_TRUE(blinder.Finalizes(response.blind_signature()));
  EXPECT_FALSE(Blinder(JwtKey(), "a token").Finalizes(response.blind_signature()));
  EXPECT_EQ(Metric(R"(operations_total{code="OK",engine="cpu",operation="blind_sign"})"), 1);
}

TEST_F(BlindSignTest, BatchMixesKeysAndASigningKeyFailsAlone) {
  const Blinder first(JwtKey(), "one"), second(OldJwtKey(), "two"), third(WideKey(), "three");
  v1::BatchBlindSignRequest batch;
  *batch.add_requests() = first.Blind("tokens");
  *batch.add_requests() = second.Blind("jwt");
  *batch.add_requests() = third.Blind("wide");
  const auto response = client->Get<v1::BatchBlindSignResponse>("BatchBlindSign", batch);
  ASSERT_EQ(response.results_size(), 3);
  EXPECT_TRUE(first.Finalizes(response.results(0).blind_signature()));
  EXPECT_EQ(response.results(1).error().reason(), "WRONG_PURPOSE");
  EXPECT_EQ(response.results(1).blind_signature(), "");
  EXPECT_TRUE(third.Finalizes(response.results(2).blind_signature()));
}

TEST_F(BlindSignTest, GetKeyGivesThePurposeAndKeepsThePssOid) {
  v1::GetKeyRequest request;
  request.set_key("tokens");
  const v1::Key key = client->Get<v1::GetKeyResponse>("GetKey", request).key();
  EXPECT_EQ(key.purpose(), v1::PURPOSE_BLIND_SIGN);
  EXPECT_EQ(key.versions(0).public_key(),
            AsText(ToSubjectPublicKeyInfo(JwtKey().public_key(), kSha384)));
}

}  // namespace
}  // namespace stampede
