// What the token computes, judged by OpenSSL, and which version computes it.

#include <algorithm>

#include "rsa/test_keys.h"
#include "tests/pkcs11/token_fixture.h"

namespace stampede {
namespace {

using pkcs11::kHashes;

const Bytes kMessage = {'h', 'i'};

bool Verifies(int key, Padding padding, Hash hash, const Bytes& message, const Bytes& signature,
              std::optional<size_t> salt_length = {}, std::optional<Hash> mask = {}) {
  return PublicOperation(KeyNumber(key).public_key(), {Purpose::kSign, padding, hash, mask})
      .Verify(DigestOf(hash, message), signature, salt_length);
}

TEST_F(TokenTest, SignsWithEachMechanismRawAndHashing) {
  const CK_OBJECT_HANDLE key = Key("jwt");
  for (const Hash hash : std::span(kAllHashes).subspan(1)) {
    const pkcs11::HashNames& names = kHashes[static_cast<size_t>(hash)];
    const Bytes signature = Sign({names.pkcs1v15}, key, kMessage).bytes;
    EXPECT_TRUE(Verifies(0, Padding::kPkcs1v15, hash, kMessage, signature));
    const Bytes block = ReferencePublicOperation(KeyNumber(0).public_key(), signature);
    const Bytes digest_info(std::find(block.begin() + 1, block.end(), 0) + 1, block.end());
    EXPECT_EQ(Sign({CKM_RSA_PKCS}, key, digest_info).bytes, signature);

    for (const CK_ULONG salt : {0, 33}) {
      CK_RSA_PKCS_PSS_PARAMS pss = {names.digest, names.mask, salt};
      EXPECT_TRUE(Verifies(0, Padding::kPss, hash, kMessage,
                           Sign(MechanismOf(names.pss, pss), key, kMessage).bytes, salt));
      EXPECT_TRUE(Verifies(
          0, Padding::kPss, hash, kMessage,
          Sign(MechanismOf(CKM_RSA_PKCS_PSS, pss), key, DigestOf(hash, kMessage)).bytes, salt));
    }
  }
}

TEST_F(TokenTest, SignsAndVerifiesAnyLengthInOnePartOrMany) {
  const CK_OBJECT_HANDLE key = Key("jwt"), public_key = Key("jwt", CKO_PUBLIC_KEY);
  CK_MECHANISM mechanism = {CKM_SHA256_RSA_PKCS};
  for (const size_t length : {0, 65'535, 65'536, 65'537, 131'072, 1'000'000}) {
    Bytes message(length), signature(256);
    std::ranges::generate(message, [next = 0]() mutable { return ++next % 251; });
    const auto feed = [&](CK_C_SignUpdate update) {
      for (size_t start = 0; start < length; start += 50'000) {
        ASSERT_EQ(update(session, &message[start], std::min<size_t>(50'000, length - start)),
                  CKR_OK);
        Key("wrap");  // A search between parts disturbs nothing.
      }
    };
    ASSERT_EQ(p11->C_SignInit(session, &mechanism, key), CKR_OK);
    feed(p11->C_SignUpdate);
    CK_ULONG size = signature.size();
    ASSERT_EQ(p11->C_SignFinal(session, signature.data(), &size), CKR_OK);
    EXPECT_TRUE(Verifies(0, Padding::kPkcs1v15, Hash::kSha256, message, signature)) << length;
    EXPECT_EQ(Sign(mechanism, key, message).bytes, signature);

    ASSERT_EQ(p11->C_VerifyInit(session, &mechanism, public_key), CKR_OK);
    feed(p11->C_VerifyUpdate);
    EXPECT_EQ(p11->C_VerifyFinal(session, signature.data(), size), CKR_OK);
    signature[9] ^= 1;
    ASSERT_EQ(p11->C_VerifyInit(session, &mechanism, public_key), CKR_OK);
    EXPECT_EQ(p11->C_Verify(session, message.data(), length, signature.data(), size),
              CKR_SIGNATURE_INVALID);
  }
}

TEST_F(TokenTest, NeverSignsWithAnotherMaskThanTheOneAskedFor) {
  CK_RSA_PKCS_PSS_PARAMS pss = {CKM_SHA256, CKG_MGF1_SHA1, 20};
  const CK_MECHANISM mechanism = MechanismOf(CKM_SHA256_RSA_PKCS_PSS, pss);
  EXPECT_EQ(Sign(mechanism, Key("jwt"), kMessage).code, CKR_MECHANISM_PARAM_INVALID);
  EXPECT_TRUE(Verifies(2, Padding::kPss, Hash::kSha256, kMessage,
                       Sign(mechanism, Key("mask"), kMessage).bytes, 20, Hash::kSha1));
  pss.sLen = 19;
  EXPECT_EQ(Sign(mechanism, Key("mask"), kMessage).code, CKR_MECHANISM_PARAM_INVALID);
  pss = {CKM_SHA256, CKG_MGF1_SHA256, 20};
  EXPECT_EQ(Sign(mechanism, Key("mask"), kMessage).code, CKR_MECHANISM_PARAM_INVALID);
  EXPECT_EQ(Sign({CKM_SHA256_RSA_PKCS}, Key("mask"), kMessage).code, CKR_MECHANISM_INVALID);
}

TEST_F(TokenTest, DecryptsWhatOpenSslOrItselfEncrypted) {
  const auto decrypt = [&](CK_MECHANISM mechanism, const Bytes& ciphertext) {
    return Run(p11->C_DecryptInit, p11->C_Decrypt, mechanism, Key("wrap"), ciphertext, session);
  };
  const PublicKey& key = KeyNumber(1).public_key();
  Bytes label = {7, 8};
  CK_RSA_PKCS_OAEP_PARAMS parameters = {CKM_SHA256, CKG_MGF1_SHA1, CKZ_DATA_SPECIFIED, label.data(),
                                        label.size()};
  const CK_MECHANISM oaep = MechanismOf(CKM_RSA_PKCS_OAEP, parameters);
  const Bytes labelled =
      PublicOperation(key, {Purpose::kDecrypt, Padding::kOaep, Hash::kSha256, Hash::kSha1})
          .Encrypt(kMessage, label);
  EXPECT_EQ(decrypt(oaep, labelled).bytes, kMessage);
  EXPECT_EQ(decrypt({CKM_RSA_PKCS},
                    PublicOperation(key, {Purpose::kDecrypt, Padding::kPkcs1v15}).Encrypt(kMessage))
                .bytes,
            kMessage);
  EXPECT_EQ(decrypt({CKM_RSA_PKCS}, labelled).code, CKR_OK);  // No padding oracle.

  parameters = {CKM_SHA_1, CKG_MGF1_SHA1};
  EXPECT_EQ(decrypt(oaep, labelled).code, CKR_ENCRYPTED_DATA_INVALID);
  EXPECT_EQ(decrypt(oaep, kMessage).code, CKR_ENCRYPTED_DATA_LEN_RANGE);
  const auto encrypt = [&](const Bytes& plaintext) {
    return Run(p11->C_EncryptInit, p11->C_Encrypt, oaep, Key("wrap", CKO_PUBLIC_KEY), plaintext,
               session);
  };
  EXPECT_EQ(decrypt(oaep, encrypt(kMessage).bytes).bytes, kMessage);
  EXPECT_EQ(encrypt(Bytes(215)).code, CKR_DATA_LEN_RANGE);
}

TEST_F(TokenTest, AHandleAndAnIdStayWithTheirVersion) {
  const CK_OBJECT_HANDLE old = Key("jwt");
  const std::string id = Read(old, CKA_ID);
  EXPECT_EQ(Read(old, CKA_MODULUS), AsText(KeyNumber(0).public_key().modulus()));
  EXPECT_EQ(Read(Key("jwt", CKO_PUBLIC_KEY), CKA_ID), id);
  EXPECT_NE(Read(Key("jwt.v1"), CKA_ID), id);

  server->Write("keys/jwt.yaml", "primary: 2\n");
  server->Write("keys/jwt.v2.pem", TestPem(KeyNumber(3)));
  ASSERT_TRUE(Eventually([&] { return Key("jwt") != old; }));
  EXPECT_EQ(SignAndCheck(Key("jwt"), 3), CKR_OK);
  EXPECT_EQ(SignAndCheck(Key("jwt.v1"), 0), CKR_OK);
  EXPECT_EQ(SignAndCheck(old, 0), CKR_OK);
  EXPECT_EQ(Find({{CKA_ID, id}, {CKA_SIGN, "\1"}}), std::vector{old});

  server->Write("keys/jwt.pem", TestPem(KeyNumber(4)));  // Another key under the old number.
  ASSERT_TRUE(Eventually([&] { return Find({{CKA_ID, id}}).empty(); }));
  EXPECT_EQ(SignAndCheck(old), CKR_KEY_HANDLE_INVALID);
  EXPECT_TRUE(AgentLogs("KID_MISMATCH"));

  server->Write("keys/jwt.yaml", "primary: 2\ndisabled: [1]\n");
  EXPECT_TRUE(Eventually([&] { return Find({{CKA_LABEL, "jwt.v1"}}).empty(); }));
}

}  // namespace
}  // namespace stampede
