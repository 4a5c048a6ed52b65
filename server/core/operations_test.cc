#include "server/core/operations.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <string>

#include "rsa/public_key_encoding.h"
#include "rsa/test_keys.h"
#include "server/core/errors.h"
#include "server/core/test_rig.h"

namespace stampede {
namespace {

// "REASON: message", or "OK".
std::string Describe(const absl::Status& status) {
  return status.ok() ? "OK" : absl::StrCat(ReasonOf(status), ": ", status.message());
}

MATCHER_P2(Refuses, reason, words, "") {
  return arg.starts_with(absl::StrCat(reason, ": ")) && arg.find(words) != std::string::npos;
}

StoredVersion Version(uint32_t number, bool enabled = true) {
  const auto key = TestKey(1024, 1024, 65537, number);
  return {number, enabled, key, KeyId(key->public_key()), absl::StrCat("v", number, ".pem")};
}

std::vector<StoredKey> Keys() {
  const Policy sign = Policy::Default(Purpose::kSign), decrypt = Policy::Default(Purpose::kDecrypt);
  Policy strict = sign, legacy = decrypt;
  strict.paddings = {Padding::kPss};
  legacy.paddings = {Padding::kPkcs1v15, Padding::kOaep};
  legacy.hashes = {Hash::kSha256};
  StoredVersion restricted = Version(2);
  restricted.pss = {.hash = Hash::kSha256, .mgf1_hash = Hash::kSha1, .min_salt_length = 20};
  return {
      {"blind", Policy::Default(Purpose::kBlindSign), 1, {Version(1), Version(2)}},
      {"pss", sign, 2, {Version(1), restricted}},
      {"legacy", legacy, 2, {Version(1, false), Version(2)}},
      {"revoked", sign, 1, {Version(1, false), Version(2)}},
      {"rotating", decrypt, 1, {Version(1), Version(2)}},
      {"sign", sign, 2, {Version(1, false), Version(2), Version(3)}},
      {"strict", strict, 1, {Version(1)}},
      {"wrap", decrypt, 1, {Version(1)}},
  };
}

class OperationsTest : public testing::Test {
 protected:
  OperationsTest() {
    sign.key = "sign";
    sign.padding = Padding::kPss;
    sign.hash = Hash::kSha256;
    SetDigest(std::string(32, 'd'));
    decrypt.key = "wrap";
    decrypt.padding = Padding::kOaep;
    decrypt.hash = Hash::kSha256;
    decrypt.ciphertext = AsBytes(Keep(std::string(256, '\1')));
  }

  // For an item to view.
  std::string& Keep(std::string_view text) { return texts.emplace_back(text); }
  void SetDigest(std::string_view digest) {
    sign.input_case = SignItem::Input::kDigest;
    sign.input = AsBytes(Keep(digest));
  }
  void SetMessage(std::string_view message) {
    sign.input_case = SignItem::Input::kMessage;
    sign.input = AsBytes(Keep(message));
  }

  // "OK" if the item is ready for an engine.
  template <class Operation>
  std::string Check(const Operation::Item& item) {
    TestRequest<Operation> request;
    rig.signer.Admit(request, {});
    request.Submit(rig.signer, {item});
    EXPECT_TRUE(request.AwaitStatus().ok());
    return Describe(request.checked.at(0));
  }
  std::string Sign() { return Check<SignOperation>(sign); }
  std::string Decrypt() { return Check<DecryptOperation>(decrypt); }

  TestRig rig{Keys()};
  std::deque<std::string> texts;
  SignItem sign;
  DecryptItem decrypt;
};

TEST_F(OperationsTest, KeyNameIsRequiredBoundedAndEscaped) {
  sign.key = {};
  EXPECT_THAT(Sign(), Refuses("INVALID_KEY_NAME", "key is required"));
  sign.key = Keep(std::string(129, 'k'));
  EXPECT_THAT(Sign(), Refuses("INVALID_KEY_NAME", "limit is 128"));
  sign.key = Keep(std::string(128, 'k'));
  EXPECT_THAT(Sign(), Refuses("KEY_NOT_FOUND", sign.key));
  sign.key = "a\n\"é";
  EXPECT_THAT(Sign(), Refuses("KEY_NOT_FOUND", R"("a\n\"\xc3\xa9")"));
}

TEST_F(OperationsTest, VersionMustExistAndBeEnabled) {
  sign.key_version = 1;
  EXPECT_THAT(Sign(), Refuses("VERSION_DISABLED", "key_version 1"));
  sign.key_version = 3;
  EXPECT_EQ(Sign(), "OK");
  sign.key_version = 4;
  EXPECT_THAT(Sign(), Refuses("VERSION_NOT_FOUND", "key_version 4"));
}

TEST_F(OperationsTest, DisabledPrimaryIsNotReplacedByAnotherVersion) {
  sign.key = "revoked";
  EXPECT_THAT(Sign(), Refuses("VERSION_DISABLED", "key_version 1"));
  sign.key_version = 2;
  EXPECT_EQ(Sign(), "OK");
}

TEST_F(OperationsTest, DecryptNeedsAVersionOnlyAmongSeveralEnabledOnes) {
  decrypt.key = "legacy";
  EXPECT_EQ(Decrypt(), "OK");
  decrypt.key = "rotating";
  EXPECT_THAT(Decrypt(), Refuses("VERSION_REQUIRED", "key_version"));
  decrypt.key_version = 2;
  EXPECT_EQ(Decrypt(), "OK");
}

TEST_F(OperationsTest, KidMustBeTheVersions) {
  sign.kid = Keep(Version(2).kid);
  EXPECT_EQ(Sign(), "OK");
  sign.key_version = 3;
  EXPECT_THAT(Sign(), Refuses("KID_MISMATCH", "version 3"));
  sign.kid = Keep(std::string(100'000, '\1'));
  EXPECT_LT(Sign().size(), 700);
  decrypt.kid = Keep(Version(2).kid);
  EXPECT_THAT(Decrypt(), Refuses("KID_MISMATCH", "kid"));
}

TEST_F(OperationsTest, PurposeAndPolicyHold) {
  sign.key = "wrap";
  EXPECT_THAT(Sign(), Refuses("WRONG_PURPOSE", "purpose decrypt"));
  sign.key = "strict";
  EXPECT_EQ(Sign(), "OK");
  sign.padding = Padding::kPkcs1v15;
  EXPECT_THAT(Sign(), Refuses("PADDING_NOT_ALLOWED", "pkcs1v15"));
  sign.key = "sign";
  sign.hash = Hash::kSha1;
  SetMessage("");
  EXPECT_THAT(Sign(), Refuses("HASH_NOT_ALLOWED", "sha1"));

  decrypt.key = "strict";
  EXPECT_THAT(Decrypt(), Refuses("WRONG_PURPOSE", "purpose sign"));
  decrypt.key = "legacy";
  decrypt.mgf1_hash = Hash::kSha1;
  EXPECT_EQ(Decrypt(), "OK");
  decrypt.hash = Hash::kSha1;
  EXPECT_THAT(Decrypt(), Refuses("HASH_NOT_ALLOWED", "sha1"));
}

TEST_F(OperationsTest, PaddingIsRequiredAndSuitsTheOperation) {
  sign.padding = Padding::kOaep;
  decrypt.padding = Padding::kPss;
  EXPECT_THAT(Sign(), Refuses("INVALID_PADDING", "padding is oaep"));
  EXPECT_THAT(Decrypt(), Refuses("INVALID_PADDING", "padding is pss"));
  sign.padding = decrypt.padding = std::nullopt;
  EXPECT_THAT(Sign(), Refuses("INVALID_PADDING", "padding is required"));
  EXPECT_THAT(Decrypt(), Refuses("INVALID_PADDING", "padding is required"));
}

TEST_F(OperationsTest, HashIsRequired) {
  sign.hash = decrypt.hash = std::nullopt;
  EXPECT_THAT(Sign(), Refuses("INVALID_HASH", "hash"));
  EXPECT_THAT(Decrypt(), Refuses("INVALID_HASH", "hash"));
}

TEST_F(OperationsTest, InputIsADigestOfTheHashsLengthOrABoundedMessage) {
  for (const int size : {0, 31, 33}) {
    SetDigest(std::string(size, 'd'));
    EXPECT_THAT(Sign(), Refuses("INVALID_DIGEST", "needs 32"));
  }
  sign.input_case = SignItem::Input::kUnset;
  EXPECT_THAT(Sign(), Refuses("INPUT_REQUIRED", "digest or message"));
  SetMessage(std::string(65536, 'm'));
  EXPECT_EQ(Sign(), "OK");
  SetMessage(std::string(65537, 'm'));
  EXPECT_THAT(Sign(), Refuses("MESSAGE_TOO_LONG", "limit is 65536"));
}

TEST_F(OperationsTest, SaltFitsTheKeyAndIsForPssOnly) {
  sign.salt_length = 222;
  EXPECT_EQ(Sign(), "OK");
  for (const uint32_t length : {223U, UINT32_MAX}) {
    sign.salt_length = length;
    EXPECT_THAT(Sign(), Refuses("SALT_TOO_LONG", "limit is 222"));
  }
  sign.salt_length = 0;
  EXPECT_EQ(Sign(), "OK");
  sign.padding = Padding::kPkcs1v15;
  EXPECT_THAT(Sign(), Refuses("FIELD_NOT_APPLICABLE", "salt_length"));
}

TEST_F(OperationsTest, LabelIsBounded) {
  decrypt.label = AsBytes(Keep(std::string(65536, 'l')));
  EXPECT_EQ(Decrypt(), "OK");
  decrypt.label = AsBytes(Keep(std::string(65537, 'l')));
  EXPECT_THAT(Decrypt(), Refuses("LABEL_TOO_LONG", "limit is 65536"));
}

TEST_F(OperationsTest, Pkcs1v15DecryptionIsOptInAndTakesNoOaepField) {
  decrypt.padding = Padding::kPkcs1v15;
  decrypt.mgf1_hash = Hash::kSha1;
  decrypt.label = AsBytes(Keep("l"));
  EXPECT_THAT(Decrypt(), Refuses("FIELD_NOT_APPLICABLE", ": hash"));
  decrypt.hash = {};
  EXPECT_THAT(Decrypt(), Refuses("FIELD_NOT_APPLICABLE", "mgf1_hash"));
  decrypt.mgf1_hash = {};
  EXPECT_THAT(Decrypt(), Refuses("FIELD_NOT_APPLICABLE", "label"));
  decrypt.label = {};
  EXPECT_THAT(Decrypt(), Refuses("PADDING_NOT_ALLOWED", "pkcs1v15"));
  decrypt.key = "legacy";
  EXPECT_EQ(Decrypt(), "OK");
}

TEST_F(OperationsTest, CiphertextHasTheModulussLengthAndIsBelowIt) {
  for (const int size : {0, 255, 257}) {
    decrypt.ciphertext = AsBytes(Keep(std::string(size, '\0')));
    EXPECT_THAT(Decrypt(), Refuses("INVALID_CIPHERTEXT", "needs 256"));
  }
  decrypt.ciphertext = AsBytes(Keep(AsText(Version(1).key->public_key().modulus())));
  EXPECT_THAT(Decrypt(), Refuses("INVALID_CIPHERTEXT", "below"));
  --texts.back().back();
  EXPECT_EQ(Decrypt(), "OK");
}

TEST_F(OperationsTest, BlindedMessageHasTheModulussLengthAndIsBelowIt) {
  BlindSignItem blind;
  const auto check = [&] { return Check<BlindSignOperation>(blind); };
  blind.key = "blind";
  EXPECT_THAT(check(), Refuses("VERSION_REQUIRED", "key_version"));
  blind.key_version = 1;
  for (const int size : {0, 255, 257}) {
    blind.blinded_message = AsBytes(Keep(std::string(size, '\0')));
    EXPECT_THAT(check(), Refuses("INVALID_BLINDED_MESSAGE", "needs 256"));
  }
  blind.blinded_message = AsBytes(Keep(AsText(Version(1).key->public_key().modulus())));
  EXPECT_THAT(check(), Refuses("INVALID_BLINDED_MESSAGE", "below"));
  --texts.back().back();
  EXPECT_EQ(check(), "OK");
  blind.kid = Keep(Version(2).kid);
  EXPECT_THAT(check(), Refuses("KID_MISMATCH", "version 1"));
  for (const char* other : {"strict", "wrap"}) {
    blind.key = other;
    EXPECT_THAT(check(), Refuses("WRONG_PURPOSE", "not blind_sign"));
  }
  sign.key = "blind";
  decrypt.key = "blind";
  EXPECT_THAT(Sign(), Refuses("WRONG_PURPOSE", "purpose blind_sign"));
  EXPECT_THAT(Decrypt(), Refuses("WRONG_PURPOSE", "purpose blind_sign"));
}

TEST_F(OperationsTest, PssRestrictionsBindTheirVersionAlone) {
  sign.key = "pss";
  sign.salt_length = 20;
  EXPECT_EQ(Sign(), "OK");
  SignItem short_salt = sign, other_hash = sign, other_padding = sign;
  short_salt.salt_length = 19;
  other_hash.hash = Hash::kSha384;
  other_hash.input_case = SignItem::Input::kMessage;
  other_padding.padding = Padding::kPkcs1v15;
  other_padding.salt_length = {};
  for (const SignItem& request : {short_salt, other_hash, other_padding}) {
    sign = request;
    EXPECT_THAT(Sign(), Refuses("PSS_RESTRICTED", "version 2"));
    sign.key_version = 1;
    EXPECT_EQ(Sign(), "OK");
  }
}

}  // namespace
}  // namespace stampede
