// Verify and Encrypt give the same answers on the server, alone or in a batch, and in the library.

#include "client/library/client.h"
#include "rsa/evp_key.h"
#include "rsa/test_keys.h"
#include "tests/server_fixture.h"

namespace stampede {
namespace {

enum class Place { kSingleRpc, kBatchRpc, kLibrary };

std::string Why(const Result& result) { return result.ok() ? "OK" : ErrorReason(result.status()); }

class PublicOperationsTest : public ServerFixture, public testing::WithParamInterface<Place> {
 protected:
  void SetUp() override {
    const PssRestrictions pss = {Hash::kSha256, Hash::kSha1, 20},
                          salted = {Hash::kSha256, Hash::kSha256, 20};
    const auto pem = [](int index) { return TestPem(*TestKey(1024, 1024, 65537, index)); };
    StartWith(
        {.key_files = {
             {"jwt.pem", pem(0)},
             {"jwt.v2.pem", pem(1)},
             {"jwt.v3.pem", pem(2)},
             {"jwt.yaml", "primary: 2\ndisabled: [3]\n"},
             {"pss.pem", std::string(AsText(ToPem(*TestKey(1024, 1024, 65537, 3), pss)))},
             {"twin.pem", pem(3)},
             {"marked.pem", "Stampede alg: RS256\n" + pem(0)},
             {"marked.v2.pem", "Stampede alg: PS256\n" + pem(1)},
             {"marked.yaml", "primary: 2\n"},
             {"narrow.pem", "Stampede alg: RSA-OAEP-256\n" + pem(4)},
             {"narrow.v2.pem", "Stampede alg: RSA-OAEP\n" + pem(5)},
             {"narrow.yaml", "purpose: decrypt\nprimary: 2\n"},
             {"salted.pem", std::string(AsText(ToPem(*TestKey(1024, 1024, 65537, 3), salted)))},
             {"wrap.pem", pem(4)},
             {"wrap.v2.pem", pem(5)},
             {"wrap.yaml", "purpose: decrypt\npaddings: [oaep, pkcs1v15]\nprimary: 2\n"}}});
    library = Client::Create({.connection = {.server = server->grpc_address()}}).value();
  }

  Result Verify(const v1::VerifyRequest& request) {
    return GetParam() == Place::kLibrary ? library->Verify(request) : OnServer("Verify", request);
  }
  Result Encrypt(const v1::EncryptRequest& request) {
    return GetParam() == Place::kLibrary ? library->Encrypt(request) : OnServer("Encrypt", request);
  }

  // The request that verifies what `request` signs, with no version.
  v1::VerifyRequest Signed(v1::SignRequest request) {
    const std::string signature = library->Sign(request).value().bytes;
    request.clear_key_version();
    request.clear_salt_length();
    v1::VerifyRequest verify;
    EXPECT_TRUE(verify.ParseFromString(request.SerializeAsString()));
    verify.set_signature(signature);
    return verify;
  }

  static v1::EncryptRequest Oaep(const std::string& plaintext) {
    v1::EncryptRequest request;
    request.set_key("wrap");
    request.set_padding(v1::PADDING_OAEP);
    request.set_hash(v1::HASH_SHA256);
    request.set_plaintext(plaintext);
    return request;
  }

  std::string RoundTrip(const v1::EncryptRequest& request) {
    const Output encrypted = Encrypt(request).value();
    v1::DecryptRequest decrypt;
    EXPECT_TRUE(decrypt.ParseFromString(request.SerializeAsString()));
    decrypt.set_ciphertext(encrypted.bytes);
    decrypt.set_key_version(encrypted.key_version);
    return library->Decrypt(decrypt).value().bytes;
  }

  std::unique_ptr<Client> library;

 private:
  // Every operation's messages are numbered alike.
  Result OnServer(const std::string& method, const google::protobuf::MessageLite& request) {
    v1::EncryptResult result;
    if (GetParam() == Place::kSingleRpc) {
      const Outcome outcome = client->Call(method, request);
      EXPECT_TRUE(result.ParseFromString(outcome.reply));
      result.mutable_error()->set_code(outcome.code);
      result.mutable_error()->set_reason(outcome.reason);
    } else {
      constexpr int kItems = 20;  // More than one step's.
      v1::BatchEncryptRequest batch;
      for (int i = 0; i < kItems; ++i) {
        batch.mutable_unknown_fields()->AddLengthDelimited(1, request.SerializeAsString());
      }
      result = client->Get<v1::BatchEncryptResponse>("Batch" + method, batch).results(kItems - 1);
    }
    if (result.error().code() == 0) return Output{result.ciphertext(), result.key_version()};
    return ErrorWithReason(absl::StatusCode{result.error().code()}, result.error().reason(), "");
  }
};

INSTANTIATE_TEST_SUITE_P(Everywhere, PublicOperationsTest,
                         testing::Values(Place::kSingleRpc, Place::kBatchRpc, Place::kLibrary));

// Expects `reason` from `operation`, on a copy of `request` that the statement `change` has
// changed.
#define EXPECT_AFTER(change, operation, reason) \
  {                                             \
    auto changed = request;                     \
    changed.change;                             \
    EXPECT_EQ(Why(operation(changed)), reason); \
  }

TEST_P(PublicOperationsTest, VerifyFindsTheVersionAndNamesEachFault) {
  v1::SignRequest sign = SignRequestFor("jwt");
  EXPECT_EQ(Verify(Signed(sign)).value().key_version, 2);
  sign.set_key_version(1);
  const v1::VerifyRequest request = Signed(sign);
  EXPECT_EQ(Verify(request).value().key_version, 1);

  EXPECT_AFTER(set_key_version(1), Verify, "OK");
  EXPECT_AFTER(set_key_version(2), Verify, "INVALID_SIGNATURE");
  EXPECT_AFTER(set_key_version(3), Verify, "VERSION_DISABLED");
  EXPECT_AFTER(set_key_version(4), Verify, "VERSION_NOT_FOUND");
  EXPECT_AFTER(set_message("other"), Verify, "INVALID_SIGNATURE");
  EXPECT_AFTER(clear_signature(), Verify, "INVALID_SIGNATURE");
  EXPECT_AFTER(set_signature('\0' + request.signature()), Verify, "INVALID_SIGNATURE");
  EXPECT_AFTER(set_padding(v1::PADDING_PSS), Verify, "INVALID_SIGNATURE");
  EXPECT_AFTER(set_padding(v1::PADDING_OAEP), Verify, "INVALID_PADDING");
  EXPECT_AFTER(clear_hash(), Verify, "INVALID_HASH");
  EXPECT_AFTER(set_hash(v1::HASH_SHA1), Verify, "HASH_NOT_ALLOWED");
  EXPECT_AFTER(set_salt_length(0), Verify, "FIELD_NOT_APPLICABLE");
  EXPECT_AFTER(clear_input(), Verify, "INPUT_REQUIRED");
  EXPECT_AFTER(set_digest("short"), Verify, "INVALID_DIGEST");
  EXPECT_AFTER(set_message(std::string(65537, 'x')), Verify, "MESSAGE_TOO_LONG");
  EXPECT_AFTER(set_key("wrap"), Verify, "WRONG_PURPOSE");
  EXPECT_AFTER(set_key("absent"), Verify, "KEY_NOT_FOUND");
}

TEST_P(PublicOperationsTest, APssSaltHasAnyLengthUnlessOneIsGiven) {
  for (const char* key : {"jwt", "pss"}) {
    v1::SignRequest sign = SignRequestFor(key);
    sign.set_padding(v1::PADDING_PSS);
    sign.set_salt_length(99);
    const v1::VerifyRequest request = Signed(sign);
    EXPECT_EQ(Why(Verify(request)), "OK");
    EXPECT_AFTER(set_salt_length(99), Verify, "OK");
    EXPECT_AFTER(set_salt_length(0), Verify, "INVALID_SIGNATURE");
    EXPECT_AFTER(set_salt_length(UINT32_MAX), Verify, "INVALID_SIGNATURE");
  }
}

TEST_P(PublicOperationsTest, APssKeysLeastSaltHolds) {
  v1::SignRequest sign = SignRequestFor("twin");  // The same numbers, with no restrictions.
  sign.set_padding(v1::PADDING_PSS);
  for (const int length : {0, 19, 20, 21}) {
    sign.set_salt_length(length);
    const v1::VerifyRequest request = Signed(sign);
    EXPECT_AFTER(set_key("salted"), Verify, length < 20 ? "INVALID_SIGNATURE" : "OK");
  }
}

TEST_P(PublicOperationsTest, EachVersionKeepsWhatItsOwnFileAllows) {
  v1::SignRequest sign = SignRequestFor("jwt");  // The same numbers as "marked".
  v1::VerifyRequest request = Signed(sign);
  request.set_key("marked");
  EXPECT_EQ(Why(Verify(request)), "INVALID_SIGNATURE");
  EXPECT_AFTER(set_key_version(2), Verify, "PADDING_NOT_ALLOWED");
  sign.set_key_version(1);
  EXPECT_AFTER(set_signature(Signed(sign).signature()), Verify, "OK");

  v1::EncryptRequest encrypt = Oaep("secret");
  encrypt.set_key("narrow");
  EXPECT_EQ(Why(Encrypt(encrypt)), "HASH_NOT_ALLOWED");
  encrypt.set_key_version(1);
  EXPECT_EQ(RoundTrip(encrypt), "secret");
}

TEST_P(PublicOperationsTest, WhatIsEncryptedDecrypts) {
  v1::EncryptRequest request = Oaep(std::string(190, 'x'));
  EXPECT_EQ(Encrypt(request).value().key_version, 2);
  EXPECT_NE(Encrypt(request).value().bytes, Encrypt(request).value().bytes);
  EXPECT_EQ(RoundTrip(request), request.plaintext());
  request.set_key_version(1);
  request.set_mgf1_hash(v1::HASH_SHA1);
  request.set_label("label");
  EXPECT_EQ(RoundTrip(request), request.plaintext());

  request = Oaep("");
  EXPECT_EQ(RoundTrip(request), "");
  request.clear_hash();
  request.set_padding(v1::PADDING_PKCS1_V15);
  request.set_plaintext(std::string(245, 'y'));
  EXPECT_EQ(RoundTrip(request), request.plaintext());
  EXPECT_AFTER(set_label("label"), Encrypt, "FIELD_NOT_APPLICABLE");
  EXPECT_AFTER(set_mgf1_hash(v1::HASH_SHA1), Encrypt, "FIELD_NOT_APPLICABLE");
}

TEST_P(PublicOperationsTest, EncryptNamesEachFault) {
  const v1::EncryptRequest request = Oaep("secret");
  EXPECT_AFTER(set_plaintext(std::string(191, 'x')), Encrypt, "MESSAGE_TOO_LONG");
  EXPECT_AFTER(set_label(std::string(65537, 'x')), Encrypt, "LABEL_TOO_LONG");
  EXPECT_AFTER(set_padding(v1::PADDING_PSS), Encrypt, "INVALID_PADDING");
  EXPECT_AFTER(set_padding(v1::PADDING_PKCS1_V15), Encrypt, "FIELD_NOT_APPLICABLE");
  EXPECT_AFTER(clear_hash(), Encrypt, "INVALID_HASH");
  EXPECT_AFTER(set_kid("other"), Encrypt, "KID_MISMATCH");
  EXPECT_AFTER(set_key_version(3), Encrypt, "VERSION_NOT_FOUND");
  EXPECT_AFTER(set_key("jwt"), Encrypt, "WRONG_PURPOSE");
}

using LocalOperationsTest = PublicOperationsTest;
INSTANTIATE_TEST_SUITE_P(Library, LocalOperationsTest, testing::Values(Place::kLibrary));

TEST_P(LocalOperationsTest, NeedNoServerOnceTheKeyIsCached) {
  const v1::VerifyRequest request = Signed(SignRequestFor("jwt"));
  ASSERT_EQ(Why(Verify(request)), "OK");
  ASSERT_EQ(Why(Encrypt(Oaep("secret"))), "OK");
  server.reset();
  EXPECT_EQ(Why(Verify(request)), "OK");
  EXPECT_EQ(Why(Encrypt(Oaep("secret"))), "OK");
  EXPECT_AFTER(set_message("other"), Verify, "INVALID_SIGNATURE");
}

TEST_P(LocalOperationsTest, TrustNoExpiredKey) {
  const v1::VerifyRequest request = Signed(SignRequestFor("jwt"));
  library = Client::Create({.connection = {.server = server->grpc_address()},
                            .key_lifetime = {},
                            .max_lookup_attempts = 2})
                .value();
  ASSERT_EQ(Why(Verify(request)), "OK");
  server.reset();
  EXPECT_EQ(Verify(request).status().code(), absl::StatusCode::kUnavailable);
}

}  // namespace
}  // namespace stampede
