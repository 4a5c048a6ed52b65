#include "keystore/formats/policy_file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <utility>

#include "absl/strings/str_replace.h"
#include "base/status_matchers.h"

namespace stampede {
namespace {

using enum Hash;
using enum Padding;
using testing::ElementsAre;

constexpr char kFull[] = R"(# Unwraps backups.
paddings: [oaep, pkcs1v15]
purpose: decrypt
hashes:
  - sha256
  - sha1
primary: 2
disabled: [7, 1, 7]
jwks: false
passphrase_file: my secrets/wrap
)";

TEST(PolicyFileTest, ReadsEveryFieldInAnyOrder) {
  const Policy policy = ParsePolicyFile(kFull).value();
  EXPECT_EQ(policy.purpose, Purpose::kDecrypt);
  EXPECT_THAT(policy.paddings, ElementsAre(kPkcs1v15, kOaep));
  EXPECT_THAT(policy.hashes, ElementsAre(kSha1, kSha256));
  EXPECT_EQ(policy.primary, 2);
  EXPECT_THAT(policy.disabled, ElementsAre(1, 7));
  EXPECT_FALSE(policy.jwks);
  EXPECT_EQ(policy.passphrase_file, "my secrets/wrap");
  EXPECT_TRUE(ParsePolicyFile("jwks: true").value().jwks);
}

TEST(PolicyFileTest, DefaultsFollowThePurpose) {
  const Policy sign = ParsePolicyFile("disabled: []").value();
  EXPECT_EQ(sign.purpose, Purpose::kSign);
  EXPECT_THAT(sign.paddings, ElementsAre(kPkcs1v15, kPss));
  EXPECT_THAT(sign.hashes, ElementsAre(kSha224, kSha256, kSha384, kSha512));
  EXPECT_EQ(sign.primary, std::nullopt);

  const Policy decrypt = ParsePolicyFile("purpose: decrypt").value();
  EXPECT_THAT(decrypt.paddings, ElementsAre(kOaep));
  EXPECT_THAT(decrypt.hashes, testing::ElementsAreArray(kAllHashes));

  const Policy blind = ParsePolicyFile("purpose: blind_sign").value();
  EXPECT_EQ(blind, (Policy{.purpose = Purpose::kBlindSign, .states_purpose = true}));
}

TEST(PolicyFileTest, AListOfOneNeedsNoBracketsAndValuesNoParticularCase) {
  EXPECT_THAT(ParsePolicyFile("paddings: PSS").value().paddings, ElementsAre(kPss));
}

TEST(PolicyFileTest, AlgStandsForOnePaddingAndOneHash) {
  EXPECT_EQ(ParsePolicyFile("alg: PS256").value(),
            ParsePolicyFile("purpose: sign\npaddings: pss\nhashes: sha256").value());
  EXPECT_EQ(ParsePolicyFile("purpose: decrypt\nalg: RSA-OAEP").value(),
            ParsePolicyFile("purpose: decrypt\npaddings: oaep\nhashes: sha1").value());
}

TEST(PolicyFileTest, ReadsFilesAsEditorsSaveThem) {
  const std::string crlf = absl::StrReplaceAll(kFull, {{"\n", "\r\n"}});
  std::string utf16 = "\xFF\xFE";
  for (const char c : crlf) utf16 += {c, '\0'};
  for (const std::string& text :
       {crlf, absl::StrReplaceAll(kFull, {{"\n", "\r"}}), "\xEF\xBB\xBF" + crlf, utf16,
        "---\n" + crlf + "...\n", crlf.substr(0, crlf.size() - 2),
        absl::StrReplaceAll(kFull, {{"\n", " \t\n\n"}})}) {
    const absl::StatusOr<Policy> policy = ParsePolicyFile(text);
    ASSERT_TRUE(policy.ok()) << policy.status() << " in " << text;
    EXPECT_EQ(*policy, ParsePolicyFile(kFull).value());
  }
}

TEST(PolicyFileTest, AFaultGivesItsLineAndCause) {
  for (const auto& [text, message] : std::initializer_list<std::pair<const char*, const char*>>{
           {"purpose: sign\npadings: [pss]", "line 2: \"padings\" is not a supported field"},
           {"jwks: maybe", "line 1: \"maybe\" is not true or false"},
           {"purpose: decrypt\njwks: true", "line 2: jwks does not apply to `purpose: decrypt`"},
           {"passphrase_file: ''", "line 1: passphrase_file takes the path of a file"},
           {"passphrase_file: [a]", "line 1: \"passphrase_file\" takes one value"},
           {"primary: 1\n\nprimary: 2", "line 3: \"primary\" is given twice"},
           {"purpose: blind_sign\npaddings: pss", "line 2: paddings does not apply"},
           {"purpose: blind_sign\nhashes: sha256", "line 2: hashes does not apply"},
           {"purpose: [sign, decrypt]", "line 1: \"purpose\" takes one value"},
           {"purpose:\n\nprimary: 1", "line 1: \"purpose\" lacks a value"},
           {"paddings: [oaep]", "line 1: \"oaep\" is not a padding for `purpose: sign`"},
           {"paddings: [pss]\npurpose: decrypt", "line 1: \"pss\" is not a padding for"},
           {"paddings: []", "line 1: paddings is an empty list"},
           {"hashes:\n- sha256\n- md5", "line 3: \"md5\" is not a hash; choose from [sha1, "},
           {"hashes: [[sha1]]", "line 1: expected"},
           {"primary: 0", "line 1: \"0\" is not a version"},
           {"primary: 010", "line 1: \"010\" is not a version"},
           {"primary: []", "line 1: \"primary\" takes one value"},
           {"disabled: [-1]", "line 1: \"-1\" is not a version"},
           {"disabled: [4294967296]", "is not a version"},
           {"alg: RSA-OAEP", "line 1: \"RSA-OAEP\" is not an alg for `purpose: sign`"},
           {"alg: PS256\nhashes: sha512", "line 2: alg sets the hashes already"},
           {"purpose: blind_sign\nalg: PS384", "line 2: alg does not apply"},
           {"hashes:\n\t- sha256", "line 2 has a tab in its indent"},
           {"jwks: true\npurpose:\u00a0sign", "line 2 has a no-break space"},
           {"purpose: sign\u00a0", "line 1 has a no-break space"},
           {"jwt:\n  purpose: sign", "line 1: \"jwt\" is not a supported field"},
           {"purpose:decrypt", "line 1: expected `field: value`"},
           {"- purpose: sign", "line 1: expected `field: value`"},
           {"primary: &a 1\ndisabled: *a", "line 2: aliases"},
           {"primary: 1\n---\npurpose: decrypt", "line 2: a second YAML document"},
           {"primary: 1\nhashes: [sha1", "line 2: \"sha1\" lacks a value, or a ] is missing"},
           {"primary: 1\npurpose: sign: yes", "line 2: not valid YAML"},
           {",", "line 1: "},
       }) {
    EXPECT_THAT(ParsePolicyFile(text), IsRefusedWith(message)) << text;
    const std::string windows = "\xEF\xBB\xBF" + absl::StrReplaceAll(text, {{"\n", "\r\n"}});
    EXPECT_THAT(ParsePolicyFile(windows), IsRefusedWith(message)) << text;
  }
}

TEST(PolicyFileTest, AnEmptyPolicyIsRefused) {
  for (const char* text : {"", "\n", "\xEF\xBB\xBF", "# purpose: decrypt\n", "{}", "---\n"}) {
    EXPECT_THAT(ParsePolicyFile(text), IsRefusedWith("empty")) << text;
  }
}

TEST(PolicyFileTest, QuotedTextIsEscapedAndShort) {
  const absl::Status status =
      ParsePolicyFile("purpose: \"a\\nb" + std::string(10'000, 'x') + "\"").status();
  EXPECT_THAT(status.message(), testing::HasSubstr("\"a\\nbx"));
  EXPECT_LT(status.message().size(), 200);
}

TEST(PolicyFileTest, TheParsersWorkIsBounded) {
  const auto nested = [](int depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_THAT(ParsePolicyFile("hashes: " + nested(7)), IsRefusedWith("expected a plain value"));
  EXPECT_THAT(ParsePolicyFile("hashes: " + nested(8)), IsRefusedWith("line 1: nested more than 8"));
  EXPECT_THAT(ParsePolicyFile(std::string(1 << 20, '[')), IsRefusedWith("over 128 KiB"));

  std::string list = "disabled: [";
  for (int i = 0; i < 999'998; ++i) list += "1,";
  EXPECT_THAT(ParsePolicyFile(list + "1]"), IsRefusedWith("more than 1000000 values"));
}

}  // namespace
}  // namespace stampede
