// Every RPC of the real server, judged by OpenSSL.

#include <openssl/evp.h>
#include <openssl/rsa.h>

#include <set>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "rsa/evp_key.h"
#include "rsa/public_key_encoding.h"
#include "rsa/test_keys.h"
#include "tests/server_fixture.h"
#include "tests/slow_call.h"

namespace stampede {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// With OAEP, as Java does by default: SHA-256, but SHA-1 for MGF1.
v1::DecryptRequest Encrypt(v1::Padding padding, const std::string& plaintext) {
  v1::DecryptRequest request;
  request.set_key("wrap");
  request.set_padding(padding);
  const EvpKeyContext context(EVP_PKEY_CTX_new(ToEvpKey(WrapKey().public_key()).get(), nullptr));
  CHECK(EVP_PKEY_encrypt_init(context.get()));
  if (padding == v1::PADDING_OAEP) {
    request.set_hash(v1::HASH_SHA256);
    request.set_mgf1_hash(v1::HASH_SHA1);
    request.set_label("label");
    EVP_PKEY_CTX_set_rsa_padding(context.get(), RSA_PKCS1_OAEP_PADDING);
    EVP_PKEY_CTX_set_rsa_oaep_md(context.get(), EVP_sha256());
    EVP_PKEY_CTX_set_rsa_mgf1_md(context.get(), EVP_sha1());
    EVP_PKEY_CTX_set0_rsa_oaep_label(context.get(), OPENSSL_strdup("label"), 5);
  }
  Bytes ciphertext(WrapKey().public_key().size());
  size_t size = ciphertext.size();
  CHECK_EQ(EVP_PKEY_encrypt(context.get(), ciphertext.data(), &size, AsBytes(plaintext).data(),
                            plaintext.size()),
           1);
  request.set_ciphertext(AsText(ciphertext));
  return request;
}

class ApiTest : public ServerFixture {
 protected:
  void SetUp() override { Start(); }
};

TEST_F(ApiTest, SignsWithEachPaddingAndHash) {
  v1::SignRequest request = SignRequestFor("jwt");
  for (const v1::Padding padding : {v1::PADDING_PKCS1_V15, v1::PADDING_PSS}) {
    for (const v1::Hash hash :
         {v1::HASH_SHA224, v1::HASH_SHA256, v1::HASH_SHA384, v1::HASH_SHA512}) {
      request.set_padding(padding);
      request.set_hash(hash);
      const auto response = client->Get<v1::SignResponse>("Sign", request);
      EXPECT_EQ(response.key_version(), 2);
      EXPECT_TRUE(Verifies(JwtKey(), request, response.signature()));
      EXPECT_FALSE(Verifies(OldJwtKey(), request, response.signature()));
    }
  }
}

TEST_F(ApiTest, KeyWithThePssOidSignsWithItsOwnMgf1Hash) {
  const PssRestrictions pss = {.hash = Hash::kSha256, .mgf1_hash = Hash::kSha1};
  StartWith({.key_files = {{"pss.pem", std::string(AsText(ToPem(JwtKey(), pss)))}}});
  v1::SignRequest request = SignRequestFor("pss");
  EXPECT_THAT(client->Call("Sign", request),
              FailsWith(grpc::FAILED_PRECONDITION, "PSS_RESTRICTED"));
  request.set_padding(v1::PADDING_PSS);
  const std::string signature = client->Get<v1::SignResponse>("Sign", request).signature();
  EXPECT_TRUE(Verifies(JwtKey(), request, signature, "SHA1"));
  EXPECT_FALSE(Verifies(JwtKey(), request, signature));
}

TEST_F(ApiTest, SignsADigest) {
  const v1::SignRequest by_message = SignRequestFor("jwt", "hello");
  Bytes digest(32);
  ASSERT_TRUE(EVP_Digest("hello", 5, digest.data(), nullptr, EVP_sha256(), nullptr));
  v1::SignRequest by_digest = by_message;
  by_digest.set_digest(AsText(digest));
  EXPECT_TRUE(
      Verifies(JwtKey(), by_message, client->Get<v1::SignResponse>("Sign", by_digest).signature()));
}

TEST_F(ApiTest, EveryPssSaltIsFreshAndOfTheLengthAskedFor) {
  v1::SignRequest request = SignRequestFor("jwt");
  request.set_padding(v1::PADDING_PSS);
  v1::BatchSignRequest batch = Repeated(request, 10);
  batch.mutable_requests(3)->set_salt_length(0);
  batch.mutable_requests(5)->set_salt_length(222);
  std::set<std::string> signatures;
  for (int round = 0; round < 2; ++round) {
    const auto response = client->Get<v1::BatchSignResponse>("BatchSign", batch);
    ASSERT_EQ(response.results_size(), 10);
    for (int i = 0; i < 10; ++i) {
      EXPECT_TRUE(Verifies(JwtKey(), batch.requests(i), response.results(i).signature()));
      signatures.insert(response.results(i).signature());
    }
  }
  EXPECT_EQ(signatures.size(), 19);  // Only the unsalted one repeats.
}

TEST_F(ApiTest, BatchMixesKeysAndVersionsAndABadItemFailsAlone) {
  v1::BatchSignRequest batch;
  for (const char* key : {"jwt", "jwt", "nope", "wide", "wrap", "jwt", "jwt"}) {
    *batch.add_requests() = SignRequestFor(key, absl::StrCat(batch.requests_size()));
  }
  batch.mutable_requests(1)->set_key_version(1);
  batch.mutable_requests(6)->set_kid("stale");
  // Then an item that is cut short, and one whose key is not UTF-8.
  const Outcome outcome = client->Call(
      "BatchSign", batch.SerializeAsString() + "\x0a\x01\x0a" + "\x0a\x03\x0a\x01\xff");
  v1::BatchSignResponse response;
  ASSERT_TRUE(response.ParseFromString(outcome.reply));

  std::vector<std::string> errors;
  for (const v1::SignResult& result : response.results()) {
    errors.push_back(result.has_error()
                         ? absl::StrCat(result.error().code(), " ", result.error().reason())
                         : "");
  }
  ASSERT_THAT(errors, ElementsAre("", "", "5 KEY_NOT_FOUND", "", "9 WRONG_PURPOSE", "",
                                  "9 KID_MISMATCH", "3 MALFORMED_REQUEST", "3 INVALID_PADDING"));
  for (const auto& [i, key] :
       {std::pair(0, &JwtKey()), {1, &OldJwtKey()}, {3, &WideKey()}, {5, &JwtKey()}}) {
    EXPECT_TRUE(Verifies(*key, batch.requests(i), response.results(i).signature())) << i;
    EXPECT_EQ(response.results(i).key_version(), key == &JwtKey() ? 2 : 1);
  }
}

TEST_F(ApiTest, Decrypts) {
  for (const v1::Padding padding : {v1::PADDING_OAEP, v1::PADDING_PKCS1_V15}) {
    for (const std::string& plaintext : {std::string(), std::string(190, 'p')}) {
      const auto response =
          client->Get<v1::DecryptResponse>("Decrypt", Encrypt(padding, plaintext));
      EXPECT_EQ(response.plaintext(), plaintext);
      EXPECT_EQ(response.key_version(), 1);
    }
  }
}

TEST_F(ApiTest, BadOaepPaddingsLookAlikeAndABadPkcs1v15PaddingLooksGood) {
  v1::BatchDecryptRequest batch;
  for (int i = 0; i < 3; ++i) *batch.add_requests() = Encrypt(v1::PADDING_OAEP, "secret");
  batch.mutable_requests(1)->set_label("other");
  batch.mutable_requests(2)->set_ciphertext(AsText(TestInput(WrapKey().public_key(), 1)));
  *batch.add_requests() = Encrypt(v1::PADDING_PKCS1_V15, "secret");
  batch.mutable_requests(3)->set_ciphertext(batch.requests(2).ciphertext());

  const auto response = client->Get<v1::BatchDecryptResponse>("BatchDecrypt", batch);
  ASSERT_EQ(response.results_size(), 4);
  EXPECT_EQ(response.results(0).plaintext(), "secret");
  EXPECT_EQ(response.results(1).error().reason(), "DECRYPTION_FAILED");
  EXPECT_EQ(response.results(1).SerializeAsString(), response.results(2).SerializeAsString());
  EXPECT_FALSE(response.results(3).has_error());
  EXPECT_EQ(Metric(R"(operations_total{code="OK",engine="cpu",operation="decrypt"})"), 2);
  EXPECT_THAT(client->Call("Decrypt", batch.requests(1)),
              FailsWith(grpc::INVALID_ARGUMENT, "DECRYPTION_FAILED"));
}

TEST_F(ApiTest, FailedCallCarriesItsCodeAndReason) {
  EXPECT_THAT(client->Call("Sign", SignRequestFor("nope")),
              FailsWith(grpc::NOT_FOUND, "KEY_NOT_FOUND"));
  v1::SignRequest request = SignRequestFor("jwt");
  request.set_key_version(3);
  EXPECT_THAT(client->Call("Sign", request),
              FailsWith(grpc::FAILED_PRECONDITION, "VERSION_DISABLED"));
  const Outcome too_long = client->Call("Sign", SignRequestFor("jwt", std::string(65537, 'm')));
  EXPECT_THAT(too_long, FailsWith(grpc::INVALID_ARGUMENT, "MESSAGE_TOO_LONG"));
  EXPECT_EQ(too_long.message, "message has 65537 bytes; the limit is 65536");
  for (const char* method :
       {"Sign", "Decrypt", "BatchSign", "BatchDecrypt", "GetKey", "ListKeys", "GetServerInfo"}) {
    EXPECT_THAT(client->Call(method, "\x0a\x7f"),
                FailsWith(grpc::INVALID_ARGUMENT, "MALFORMED_REQUEST"));
  }
}

TEST_F(ApiTest, BatchHasOneTo4096Items) {
  const v1::SignRequest cheap = SignRequestFor("nope");
  v1::BatchSignRequest batch = Repeated(cheap, 4095);
  *batch.add_requests() = SignRequestFor("jwt");
  const auto response = client->Get<v1::BatchSignResponse>("BatchSign", batch);
  ASSERT_EQ(response.results_size(), 4096);
  EXPECT_TRUE(Verifies(JwtKey(), batch.requests(4095), response.results(4095).signature()));
  EXPECT_THAT(client->Call("BatchSign", Repeated(cheap, 4097)),
              FailsWith(grpc::INVALID_ARGUMENT, "BATCH_TOO_LARGE"));
  EXPECT_THAT(client->Call("BatchDecrypt", ""), FailsWith(grpc::INVALID_ARGUMENT, "EMPTY_BATCH"));
}

TEST_F(ApiTest, RequestHasAtMost4MiB) {
  v1::SignRequest request = SignRequestFor("jwt", std::string(4 << 20, 'm'));
  request.mutable_message()->resize((8 << 20) - request.ByteSizeLong());
  ASSERT_EQ(request.ByteSizeLong(), 4 << 20);
  EXPECT_EQ(client->Call("Sign", request).reason, "MESSAGE_TOO_LONG");
  request.mutable_message()->push_back('m');
  EXPECT_EQ(client->Call("Sign", request).code, grpc::RESOURCE_EXHAUSTED);
}

TEST_F(ApiTest, BatchHasAtMost4MiBToo) {
  // Each is one unknown field, whose tag and length take 5 bytes.
  const std::string filler((4 << 20) - 5, 'x');
  EXPECT_EQ(client->Call("BatchSign", "\x7a\xfb\xff\xff\x01" + filler).reason, "EMPTY_BATCH");
  EXPECT_EQ(client->Call("BatchSign", "\x7a\xfc\xff\xff\x01" + filler + "x").code,
            grpc::RESOURCE_EXHAUSTED);
}

TEST_F(ApiTest, BatchCallWithNoRequestIsAnEmptyBatch) {
  SlowCall call(*client, "BatchSign");
  call.EndWithoutRequest();
  const Outcome outcome = call.Await();
  EXPECT_THAT(outcome, FailsWith(grpc::INVALID_ARGUMENT, "EMPTY_BATCH"));
  EXPECT_EQ(outcome.message, "requests has 0 items; a batch has 1 to 4096");
}

TEST_F(ApiTest, UnknownMethodIsUnimplemented) {
  for (const char* method : {"BatchExport", "BatchSignMore", "/other.Service/BatchSign"}) {
    EXPECT_EQ(client->Call(method, "").code, grpc::UNIMPLEMENTED) << method;
  }
}

TEST_F(ApiTest, GetKeyDescribesEveryVersion) {
  v1::GetKeyRequest request;
  request.set_key("jwt");
  const v1::Key key = client->Get<v1::GetKeyResponse>("GetKey", request).key();
  EXPECT_EQ(key.purpose(), v1::PURPOSE_SIGN);
  EXPECT_EQ(key.primary_version(), 2);
  EXPECT_THAT(key.paddings(), ElementsAre(v1::PADDING_PKCS1_V15, v1::PADDING_PSS));
  EXPECT_THAT(key.hashes(),
              ElementsAre(v1::HASH_SHA224, v1::HASH_SHA256, v1::HASH_SHA384, v1::HASH_SHA512));
  ASSERT_EQ(key.versions_size(), 3);
  EXPECT_EQ(key.versions(2).state(), v1::KEY_STATE_DISABLED);
  const v1::KeyVersion& primary = key.versions(1);
  EXPECT_EQ(primary.state(), v1::KEY_STATE_ENABLED);
  EXPECT_EQ(primary.modulus_bits(), 2048);
  EXPECT_EQ(FromSubjectPublicKeyInfo(AsBytes(primary.public_key())).value(), JwtKey().public_key());
  EXPECT_EQ(primary.jwk(), ToJwk(JwtKey().public_key()));
  EXPECT_EQ(primary.kid(), KeyId(JwtKey().public_key()));

  request.set_key("nope");
  EXPECT_THAT(client->Call("GetKey", request), FailsWith(grpc::NOT_FOUND, "KEY_NOT_FOUND"));
}

TEST_F(ApiTest, ListKeysPages) {
  v1::ListKeysRequest request;
  EXPECT_EQ(client->Get<v1::ListKeysResponse>("ListKeys", request).keys_size(), 3);
  request.set_page_size(3);
  EXPECT_EQ(client->Get<v1::ListKeysResponse>("ListKeys", request).next_page_token(), "");

  request.set_page_size(2);
  const auto first = client->Get<v1::ListKeysResponse>("ListKeys", request);
  request.set_page_token(first.next_page_token());
  const auto second = client->Get<v1::ListKeysResponse>("ListKeys", request);
  ASSERT_EQ(first.keys_size(), 2);
  ASSERT_EQ(second.keys_size(), 1);
  EXPECT_EQ(first.keys(1).name(), "wide");
  EXPECT_EQ(second.keys(0).purpose(), v1::PURPOSE_DECRYPT);
  EXPECT_EQ(second.next_page_token(), "");

  request.set_page_token("not a token");
  EXPECT_THAT(client->Call("ListKeys", request),
              FailsWith(grpc::INVALID_ARGUMENT, "INVALID_PAGE_TOKEN"));
}

TEST_F(ApiTest, GetServerInfoGivesVersionEnginesAndLimits) {
  const auto info =
      client->Get<v1::GetServerInfoResponse>("GetServerInfo", v1::GetServerInfoRequest());
  EXPECT_EQ(info.version(), "0.1.0");
  ASSERT_EQ(info.engines_size(), 1);
  EXPECT_EQ(info.engines(0).kind(), "cpu");
  EXPECT_EQ(info.limits().max_batch_items(), 4096);
  EXPECT_EQ(info.limits().max_queue_items(), Metric(R"(queue_capacity{engine="cpu"})"));
}

TEST_F(ApiTest, HealthAndReflectionKnowTheSigner) {
  constexpr char kServing[] = "\x08\x01";
  EXPECT_EQ(client->Call("/grpc.health.v1.Health/Check", "").reply, kServing);
  EXPECT_EQ(client->Call("/grpc.health.v1.Health/Check", "\x0a\x19stampede.v1.SignerService").reply,
            kServing);
  // Field 4 is file_containing_symbol.
  EXPECT_THAT(client
                  ->Call("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
                         "\x22\x19stampede.v1.SignerService")
                  .reply,
              HasSubstr("BatchSignRequest"));
  // Field 7 is list_services.
  EXPECT_THAT(
      client->Call("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", "\x3a\x01*").reply,
      testing::AllOf(HasSubstr("stampede.v1.SignerService"), HasSubstr("grpc.health.v1.Health")));
}

}  // namespace
}  // namespace stampede
