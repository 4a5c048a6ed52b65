#include "keystore/file_name.h"

#include <gtest/gtest.h>

#include "base/status_matchers.h"

namespace stampede {
namespace {

ParsedFileName Parse(std::string_view file_name) { return ParseFileName(file_name).value(); }
ParsedFileName Key(const std::string& name, uint32_t version) {
  return {FileKind::kKey, name, version};
}

TEST(FileNameTest, EndingsMatchInAnyCaseAndNamesKeepTheirs) {
  for (const char* file :
       {"Jwt.pem", "Jwt.PEM", "Jwt.Key", "Jwt.der", "Jwt.p12", "Jwt.PFX", "Jwt.jwk"}) {
    EXPECT_EQ(Parse(file), Key("Jwt", 1)) << file;
  }
  for (const char* file : {"Jwt.yaml", "Jwt.YML"}) {
    EXPECT_EQ(Parse(file), ParsedFileName(FileKind::kPolicy, "Jwt", 0)) << file;
  }
}

TEST(FileNameTest, OnlyAFinalVAndDigitsIsAVersion) {
  EXPECT_EQ(Parse("a.v1.pem"), Key("a", 1));
  EXPECT_EQ(Parse("a.b.V20.PEM"), Key("a.b", 20));
  EXPECT_EQ(Parse("a.v4294967295.pem"), Key("a", 4294967295));
  for (const std::string name : {"v2", "a-v2", "a.v", "a.v2x", "a.2", "a.v2.b", "a."}) {
    EXPECT_EQ(Parse(name + ".pem"), Key(name, 1));
  }
}

TEST(FileNameTest, BadVersionsAreRefused) {
  for (const char* file : {"a.v0.pem", "a.v02.pem", "a.v4294967296.pem", "a.v1.v2.pem"}) {
    EXPECT_THAT(ParseFileName(file), IsRefusedWith("version")) << file;
  }
}

TEST(FileNameTest, NamesHaveUpTo128PlainCharacters) {
  const std::string longest(128, 'x');
  EXPECT_EQ(Parse(longest + ".v2.pem"), Key(longest, 2));
  EXPECT_THAT(ParseFileName(longest + "x.pem"), IsRefusedWith("128"));
  EXPECT_THAT(ParseFileName("jwt (1).pem"), IsRefusedWith("letters"));
  EXPECT_THAT(ParseFileName("cl\xC3\xA9.yaml"), IsRefusedWith("letters"));
  for (const char* name : {"", ".a", "..", "a/b", "a.v2"}) {
    EXPECT_FALSE(CheckKeyName(name).ok()) << name;
  }
}

TEST(FileNameTest, OtherFilesAreNeitherKeysNorErrors) {
  for (const char* file : {"..data", ".a.pem", ".pem"}) {
    EXPECT_EQ(Parse(file).kind, FileKind::kHidden) << file;
  }
  for (const char* file : {"pem", "a.pem~", "a.pem.bak", "read me.txt"}) {
    EXPECT_EQ(Parse(file).kind, FileKind::kUnknown) << file;
  }
  for (const char* file : {"a.v0.crt", "my cert.CER", "a.cert"}) {
    EXPECT_EQ(Parse(file).kind, FileKind::kCertificates) << file;
  }
}

TEST(FileNameTest, MakesNames) {
  EXPECT_EQ(KeyFileName("a", 1), "a.pem");
  EXPECT_EQ(KeyFileName("a", 2), "a.v2.pem");
  EXPECT_EQ(PolicyFileName("a"), "a.yaml");
}

}  // namespace
}  // namespace stampede
