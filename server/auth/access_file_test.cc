#include "server/auth/access_file.h"

#include <gmock/gmock.h>

#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/status_matchers.h"

namespace stampede {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::Not;

constexpr char kHashOfTest[] = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08";

std::string Sample() {
  return absl::StrCat(R"(rules:
  - identity: spiffe://example.org/issuer
    keys: [jwt, "tenant-*"]
    operations: [sign, get]
  - identity: release pipeline
    token_sha256: )",
                      kHashOfTest, R"(
    keys: releases
    operations:
      - blind_sign
)");
}

absl::StatusOr<std::vector<Rule>> RulesOf(std::string_view text) {
  const absl::StatusOr<AccessFile> file = ParseAccessFile(text);
  if (!file.ok()) return file.status();
  return file->rules;
}

absl::StatusOr<std::vector<Rule>> SampleWith(std::string_view from, std::string_view to) {
  return RulesOf(absl::StrReplaceAll(Sample(), {{from, to}}));
}

TEST(AccessFileTest, ReadsTheSameHoweverItWasSaved) {
  const std::string crlf = absl::StrReplaceAll(Sample(), {{"\n", "\r\n"}});
  std::string utf16 = "\xff\xfe";
  for (const char letter : crlf) utf16 += {letter, '\0'};
  for (const std::string& text :
       {Sample(), "\xef\xbb\xbf" + crlf, utf16,
        absl::StrReplaceAll(Sample(), {{kHashOfTest, absl::AsciiStrToUpper(kHashOfTest)}})}) {
    const auto rules = RulesOf(text);
    ASSERT_TRUE(rules.ok()) << rules.status();
    EXPECT_THAT(*rules,
                ElementsAre(FieldsAre("spiffe://example.org/issuer", std::nullopt, std::nullopt,
                                      ElementsAre("jwt", "tenant-*"),
                                      ElementsAre(Permission::kSign, Permission::kGet),
                                      absl::InfiniteFuture(), Quota::kAnyRate),
                            FieldsAre("release pipeline", HashToken("test"), std::nullopt,
                                      ElementsAre("releases"), ElementsAre(Permission::kBlindSign),
                                      absl::InfiniteFuture(), Quota::kAnyRate)));
  }
}

TEST(AccessFileTest, NoRulesMustBeStated) {
  EXPECT_TRUE(RulesOf("rules: []").value().empty());
  EXPECT_THAT(ParseAccessFile("# Nothing.\n"), IsRefusedWith("rules: []"));
  EXPECT_THAT(ParseAccessFile("rules:\n"), IsRefusedWith("line 1"));
}

TEST(AccessFileTest, ErrorsGiveTheLineAndTheCause) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"rules:", "rule:", "line 1: \"rule\""},
      {"token_sha256", "token", "line 6: \"token\""},
      {"    keys: releases\n", "    keys: a\n    keys: b\n", "line 8: \"keys\""},
      {"    operations: [sign, get]\n", "", "line 2: the rule lacks `operations`"},
      {"    keys: releases\n", "", "line 5: the rule lacks `keys`"},
      {"[sign, get]", "[]", "line 4: operations is an empty list"},
      {"[sign, get]", "[sign, \"*\"]", "line 4: \"*\" is not an operation"},
      {"tenant-*", "tenant-?", "line 3: \"tenant-?\" can match no key"},
      {"keys: releases", "keys: a, b", "line 7: \"a, b\" can match no key"},
      {"keys: releases", "keys: [*]", "line 7"},
      {"/issuer", "/*", "line 2: an identity is matched whole"},
      {"spiffe://example.org/issuer", "\"a\\0b\"", "cannot be a certificate's"},
      {"spiffe://example.org/issuer", std::string(2049, 'a'), "line 2: an identity has 1 to 2048"},
      {kHashOfTest, "", "line 6"},
      {kHashOfTest, "\"\"", "line 6: token_sha256 is not"},
      {kHashOfTest, kHashOfTest + 2, "line 6: token_sha256 is not"},
      {kHashOfTest, "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
       "line 6: token_sha256 is the hash of an empty token"},
  };
  for (const auto& [from, to, words] : cases) {
    EXPECT_THAT(SampleWith(from, to), IsRefusedWith(words));
  }
}

TEST(AccessFileTest, ATokenInItsHashsPlaceIsNotRepeated) {
  const auto rules = SampleWith(kHashOfTest, "hunter2");
  EXPECT_THAT(rules, IsRefusedWith("line 6"));
  EXPECT_THAT(rules.status().message(), Not(HasSubstr("hunter2")));
}

TEST(AccessFileTest, ATokenHasOneIdentity) {
  const auto with_rule_for = [](std::string_view identity) {
    return ParseAccessFile(absl::StrCat(Sample(), "  - {identity: ", identity, ", token_sha256: ",
                                        kHashOfTest, ", keys: a, operations: get}\n"));
  };
  EXPECT_TRUE(with_rule_for("release pipeline").ok());
  EXPECT_THAT(with_rule_for("other"),
              IsRefusedWith("line 10: this token already belongs to \"release pipeline\""));
}

TEST(AccessFileTest, ATabOrANoBreakSpaceIsNamed) {
  EXPECT_THAT(SampleWith("    keys: releases", "\tkeys: releases"),
              IsRefusedWith("line 7 has a tab in its indent"));
  EXPECT_THAT(SampleWith("    keys: releases", "\u00a0\u00a0\u00a0\u00a0keys: releases"),
              IsRefusedWith("line 7 has a no-break space"));
  EXPECT_THAT(SampleWith("sign, get", "sign,\u00a0get"),
              IsRefusedWith("line 4 has a no-break space"));
  EXPECT_TRUE(SampleWith("release pipeline", "release\u00a0pipeline").ok());
}

}  // namespace
}  // namespace stampede
