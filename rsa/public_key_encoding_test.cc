#include "rsa/public_key_encoding.h"

#include <gtest/gtest.h>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/status_matchers.h"

namespace stampede {
namespace {

// A modulus of 0xfb bytes uses both letters in which base64url differs from base64.
PublicKey Key() { return PublicKey::Create(Bytes(256, 0xfb), Bytes{1, 0, 1}).value(); }

// From Python's hashlib, base64 and json.
constexpr char kKid[] = "ZTxmVlQcKTbDLxa65JoR2gWQhFhQ6rmurZG_oyCCYlo";

TEST(PublicKeyEncodingTest, KidIsTheThumbprint) { EXPECT_EQ(KeyId(Key()), kKid); }

TEST(PublicKeyEncodingTest, JwkUsesUnpaddedBase64Url) {
  std::string n;
  for (int i = 0; i < 85; ++i) n += "-_v7";
  EXPECT_EQ(ToJwk(Key()),
            absl::StrCat(R"({"e":"AQAB","kid":")", kKid, R"(","kty":"RSA","n":")", n, R"(-w"})"));
}

TEST(PublicKeyEncodingTest, SubjectPublicKeyInfoIsDer) {
  const Bytes der = ToSubjectPublicKeyInfo(Key());
  EXPECT_EQ(absl::BytesToHexString(AsText(der)),
            absl::StrCat("30820122300d06092a864886f70d01010105000382010f003082010a0282010100",
                         absl::BytesToHexString(AsText(Key().modulus())), "0203010001"));
  EXPECT_EQ(FromSubjectPublicKeyInfo(der).value(), Key());
}

TEST(PublicKeyEncodingTest, SubjectPublicKeyInfoOfTheWrongLengthIsRefused) {
  Bytes der = ToSubjectPublicKeyInfo(Key());
  for (const size_t size : {der.size() + 1, der.size() - 1, size_t{0}}) {
    der.resize(size);
    EXPECT_THAT(FromSubjectPublicKeyInfo(der), IsRefusedWith("SubjectPublicKeyInfo"));
  }
}

}  // namespace
}  // namespace stampede
