// The codes that the standard gives to bad handles, null pointers, short buffers and calls out of
// turn.

#include <array>
#include <cstdlib>

#include "tests/pkcs11/token_fixture.h"

namespace stampede {
namespace {

constexpr CK_ULONG kNoSuch = 999'999;

TEST_F(TokenTest, LivesFromInitializeToFinalize) {
  CK_INFO info = {};
  EXPECT_EQ(p11->C_Initialize(nullptr), CKR_CRYPTOKI_ALREADY_INITIALIZED);
  EXPECT_EQ(p11->C_Finalize(&info), CKR_ARGUMENTS_BAD);
  EXPECT_EQ(p11->C_Finalize(nullptr), CKR_OK);
  EXPECT_EQ(p11->C_GetInfo(&info), CKR_CRYPTOKI_NOT_INITIALIZED);
  EXPECT_EQ(p11->C_SignInit(session, nullptr, 1), CKR_CRYPTOKI_NOT_INITIALIZED);

  const auto nothing = [](auto) { return CKR_OK; };
  CK_C_INITIALIZE_ARGS arguments = {.CreateMutex = nothing};
  EXPECT_EQ(p11->C_Initialize(&arguments), CKR_ARGUMENTS_BAD);
  arguments = {nothing, nothing, nothing, nothing};
  EXPECT_EQ(p11->C_Initialize(&arguments), CKR_CANT_LOCK);
  arguments.flags = CKF_OS_LOCKING_OK;
  setenv("STAMPEDE_AGENT", "127.0.0.1:1", 1);  // NOLINT(concurrency-mt-unsafe)
  EXPECT_EQ(p11->C_Initialize(&arguments), CKR_ARGUMENTS_BAD);
  unsetenv("STAMPEDE_AGENT");  // NOLINT(concurrency-mt-unsafe): as nginx does.
  ASSERT_EQ(p11->C_Initialize(&arguments), CKR_OK);
  EXPECT_EQ(p11->C_CloseSession(session), CKR_SESSION_HANDLE_INVALID);
  session = Open();
  EXPECT_EQ(SignAndCheck(Key("jwt")), CKR_OK);
}

TEST_F(TokenTest, RefusesNullPointers) {
  CK_ULONG number = 0;
  CK_ATTRIBUTE dangling = {CKA_LABEL, nullptr, 3};
  for (const CK_RV code :
       {p11->C_GetFunctionList(nullptr), p11->C_GetInfo(nullptr),
        p11->C_GetSlotList(CK_TRUE, &number, nullptr), p11->C_GetSlotInfo(0, nullptr),
        p11->C_GetTokenInfo(0, nullptr), p11->C_GetMechanismList(0, nullptr, nullptr),
        p11->C_GetMechanismInfo(0, CKM_RSA_PKCS, nullptr),
        p11->C_OpenSession(0, CKF_SERIAL_SESSION, nullptr, nullptr, nullptr),
        p11->C_GetSessionInfo(session, nullptr), p11->C_FindObjectsInit(session, nullptr, 1),
        p11->C_FindObjects(session, nullptr, 1, &number),
        p11->C_FindObjects(session, &number, 1, nullptr),
        p11->C_GetAttributeValue(session, Key("jwt"), nullptr, 1),
        p11->C_GetObjectSize(session, Key("jwt"), nullptr),
        p11->C_SignInit(session, nullptr, Key("jwt"))}) {
    EXPECT_EQ(code, CKR_ARGUMENTS_BAD) << "number " << ++number;
  }
  EXPECT_EQ(p11->C_FindObjectsInit(session, &dangling, 1), CKR_ATTRIBUTE_VALUE_INVALID);

  CK_MECHANISM mechanism = {CKM_SHA256_RSA_PKCS};
  ASSERT_EQ(p11->C_SignInit(session, &mechanism, Key("jwt")), CKR_OK);
  EXPECT_EQ(p11->C_Sign(session, nullptr, 1, nullptr, &number), CKR_ARGUMENTS_BAD);
  ASSERT_EQ(p11->C_SignInit(session, &mechanism, Key("jwt")), CKR_OK);  // That ended it.
  EXPECT_EQ(p11->C_SignFinal(session, nullptr, nullptr), CKR_ARGUMENTS_BAD);
  EXPECT_EQ(Sign({CKM_RSA_PKCS_PSS}, Key("jwt"), {}).code, CKR_MECHANISM_PARAM_INVALID);
  CK_RSA_PKCS_OAEP_PARAMS oaep = {CKM_SHA256, CKG_MGF1_SHA256, CKZ_DATA_SPECIFIED, nullptr, 1};
  mechanism = MechanismOf(CKM_RSA_PKCS_OAEP, oaep);
  EXPECT_EQ(p11->C_DecryptInit(session, &mechanism, Key("wrap")), CKR_MECHANISM_PARAM_INVALID);
}

TEST_F(TokenTest, RefusesBadHandlesAndCallsOutOfTurn) {
  CK_TOKEN_INFO token = {};
  CK_ULONG number = 0;
  CK_MECHANISM mechanism = {CKM_SHA256_RSA_PKCS};
  const CK_OBJECT_HANDLE key = Key("jwt");
  EXPECT_EQ(p11->C_GetTokenInfo(kNoSuch, &token), CKR_SLOT_ID_INVALID);
  EXPECT_EQ(p11->C_OpenSession(0, 0, nullptr, nullptr, &number),
            CKR_SESSION_PARALLEL_NOT_SUPPORTED);
  EXPECT_EQ(p11->C_SignInit(kNoSuch, &mechanism, key), CKR_SESSION_HANDLE_INVALID);
  EXPECT_EQ(p11->C_SignInit(session, &mechanism, kNoSuch), CKR_KEY_HANDLE_INVALID);
  EXPECT_EQ(p11->C_GetAttributeValue(session, CK_INVALID_HANDLE, nullptr, 0),
            CKR_OBJECT_HANDLE_INVALID);
  EXPECT_EQ(p11->C_Sign(session, nullptr, 0, nullptr, &number), CKR_OPERATION_NOT_INITIALIZED);
  EXPECT_EQ(p11->C_FindObjectsFinal(session), CKR_OPERATION_NOT_INITIALIZED);
  EXPECT_EQ(p11->C_Logout(session), CKR_USER_NOT_LOGGED_IN);
  EXPECT_EQ(p11->C_Login(session, CKU_USER, nullptr, 0), CKR_OK);
  EXPECT_EQ(p11->C_Login(session, CKU_USER, nullptr, 0), CKR_USER_ALREADY_LOGGED_IN);

  CK_MECHANISM raw = {CKM_RSA_PKCS, &number, sizeof(number)};
  EXPECT_EQ(p11->C_DecryptInit(session, &raw, Key("wrap")), CKR_MECHANISM_PARAM_INVALID);
  raw = {CKM_RSA_PKCS};
  ASSERT_EQ(p11->C_DecryptInit(session, &raw, Key("wrap")), CKR_OK);
  EXPECT_EQ(p11->C_DecryptFinal(session, nullptr, &number), CKR_FUNCTION_NOT_SUPPORTED);

  ASSERT_EQ(p11->C_SignInit(session, &mechanism, key), CKR_OK);
  EXPECT_EQ(p11->C_SignInit(session, &mechanism, key), CKR_OPERATION_ACTIVE);
  EXPECT_EQ(p11->C_Decrypt(session, nullptr, 0, nullptr, &number), CKR_OPERATION_NOT_INITIALIZED);
  ASSERT_EQ(p11->C_SignUpdate(session, nullptr, 0), CKR_OK);
  EXPECT_EQ(p11->C_Sign(session, nullptr, 0, nullptr, &number), CKR_OPERATION_ACTIVE);
  ASSERT_EQ(p11->C_FindObjectsInit(session, nullptr, 0), CKR_OK);
  EXPECT_EQ(p11->C_FindObjectsInit(session, nullptr, 0), CKR_OPERATION_ACTIVE);
  EXPECT_EQ(p11->C_CloseAllSessions(0), CKR_OK);
  EXPECT_EQ(p11->C_FindObjectsFinal(session), CKR_SESSION_HANDLE_INVALID);
}

TEST_F(TokenTest, AShortBufferGivesTheSizeAndLosesNothing) {
  std::array<CK_MECHANISM_TYPE, 2> few = {};
  CK_ULONG size = few.size();
  EXPECT_EQ(p11->C_GetMechanismList(0, few.data(), &size), CKR_BUFFER_TOO_SMALL);
  EXPECT_EQ(size, 13);

  Bytes secret = {1, 2, 3}, output(256);
  Bytes ciphertext =
      PublicOperation(KeyNumber(1).public_key(), {Purpose::kDecrypt, Padding::kPkcs1v15})
          .Encrypt(secret);
  CK_MECHANISM mechanism = {CKM_RSA_PKCS};
  ASSERT_EQ(p11->C_DecryptInit(session, &mechanism, Key("wrap")), CKR_OK);
  EXPECT_EQ(p11->C_Decrypt(session, ciphertext.data(), 256, nullptr, &size), CKR_OK);
  EXPECT_EQ(p11->C_Decrypt(session, ciphertext.data(), 256, output.data(), &(size = 2)),
            CKR_BUFFER_TOO_SMALL);
  EXPECT_EQ(p11->C_Decrypt(session, ciphertext.data(), 256, output.data(), &size), CKR_OK);
  EXPECT_EQ(Bytes(output.begin(), output.begin() + size), secret);

  mechanism = {CKM_SHA256_RSA_PKCS};
  ASSERT_EQ(p11->C_SignInit(session, &mechanism, Key("jwt")), CKR_OK);
  EXPECT_EQ(p11->C_Sign(session, secret.data(), 3, output.data(), &(size = 255)),
            CKR_BUFFER_TOO_SMALL);
  EXPECT_EQ(p11->C_Sign(session, secret.data(), 3, output.data(), &size), CKR_OK);
  EXPECT_EQ(output, Sign(mechanism, Key("jwt"), secret).bytes);

  for (const auto [type, code] : {std::pair{CKA_MODULUS, CKR_BUFFER_TOO_SMALL},
                                  {CKA_PRIME_1, CKR_ATTRIBUTE_SENSITIVE},
                                  {CKA_EC_POINT, CKR_ATTRIBUTE_TYPE_INVALID}}) {
    std::array<CK_ATTRIBUTE, 2> wanted = {{{type, output.data(), 255}, {CKA_LABEL}}};
    EXPECT_EQ(p11->C_GetAttributeValue(session, Key("jwt"), wanted.data(), 2), code);
    EXPECT_EQ(wanted[0].ulValueLen, CK_UNAVAILABLE_INFORMATION);
    EXPECT_EQ(wanted[1].ulValueLen, 3);
  }
}

TEST_F(TokenTest, WhatItCannotDoHasItsCodeAndItsCauseInTheAgentsLog) {
  const auto expect = [&](CK_RV got, CK_RV code, const char* words) {
    EXPECT_EQ(got, code) << words;
    EXPECT_TRUE(AgentLogs(words)) << words;
  };
  expect(p11->C_DestroyObject(session, Key("jwt")), CKR_TOKEN_WRITE_PROTECTED,
         "C_DestroyObject: the token is read-only");
  expect(p11->C_DigestInit(session, nullptr), CKR_FUNCTION_NOT_SUPPORTED, "C_DigestInit");
  expect(Sign({CKM_RSA_X_509}, Key("jwt"), {}).code, CKR_MECHANISM_INVALID, "lacks mechanism");
  expect(Sign({CKM_SHA1_RSA_PKCS}, Key("jwt"), {}).code, CKR_MECHANISM_INVALID,
         "policy of key jwt");
  expect(Sign({CKM_RSA_PKCS}, Key("wrap"), {}).code, CKR_KEY_FUNCTION_NOT_PERMITTED,
         "another purpose");
  expect(Sign({CKM_RSA_PKCS}, Key("jwt"), Bytes(36)).code, CKR_DATA_INVALID, "DigestInfo");
  expect(Sign({CKM_RSA_PKCS}, Key("jwt"), Bytes(257)).code, CKR_DATA_LEN_RANGE, "too long");
  CK_RSA_PKCS_PSS_PARAMS pss = {CKM_SHA_1, CKG_MGF1_SHA1, 20};
  expect(Sign(MechanismOf(CKM_RSA_PKCS_PSS, pss), Key("jwt"), Bytes(20)).code,
         CKR_FUNCTION_REJECTED, "HASH_NOT_ALLOWED");
}

}  // namespace
}  // namespace stampede
