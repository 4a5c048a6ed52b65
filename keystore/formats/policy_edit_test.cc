#include "keystore/formats/policy_edit.h"

#include <gtest/gtest.h>

#include <string>
#include <utility>

#include "base/status_matchers.h"
#include "keystore/formats/policy_file.h"

namespace stampede {
namespace {

std::string Utf16(std::string_view text) {
  std::string wide = "\xFF\xFE";
  for (const char c : text) wide += {c, '\0'};
  return wide;
}

TEST(PolicyEditTest, KeepsEveryOtherByte) {
  for (const auto& [before, after] : std::initializer_list<std::pair<std::string, std::string>>{
           {"# Ours.\njwks: true # Public.\n", "# Ours.\njwks: true # Public.\nprimary: 3\n"},
           {"hashes:\n  - sha1", "hashes:\n  - sha1\nprimary: 3"},
           {"\xEF\xBB\xBFjwks: true\r\n", "\xEF\xBB\xBFjwks: true\r\nprimary: 3\r\n"},
           {"  jwks: true\n", "  jwks: true\n  primary: 3\n"},
           {"---\njwks: true\n...\n", "---\njwks: true\nprimary: 3\n...\n"},
           {"{\"jwks\": true}\n", "{\"primary\": 3, \"jwks\": true}\n"},
           {Utf16("jwks: true\r\n"), Utf16("jwks: true\r\nprimary: 3\r\n")},
       }) {
    EXPECT_EQ(WithPrimary(before, 3).value_or("refused"), after);
  }
}

TEST(PolicyEditTest, FollowsTheFirstFieldWhateverSurroundsIt) {
  for (const auto& [before, after] : std::initializer_list<std::pair<std::string, std::string>>{
           {"            jwks: true\n", "            jwks: true\n            primary: 3\n"},
           {"\xEF\xBB\xBF  jwks: true\n", "\xEF\xBB\xBF  jwks: true\n  primary: 3\n"},
           {"# {\n\n hashes:\n   - sha1\n# End", "# {\n\n hashes:\n   - sha1\n# End\n primary: 3"},
           {"hashes: [\n  sha1\n]\n", "hashes: [\n  sha1\n]\nprimary: 3\n"},
           {"jwks: true\r\n... # End\r\n", "jwks: true\r\nprimary: 3\r\n... # End\r\n"},
           {"# {\n--- {jwks: true} # {\n", "# {\n--- {\"primary\": 3, jwks: true} # {\n"},
           {"{\n  passphrase_file: \"{a}\"\n}", "{\"primary\": 3, \n  passphrase_file: \"{a}\"\n}"},
           {Utf16("#\n{jwks: true}"), Utf16("#\n{\"primary\": 3, jwks: true}")},
       }) {
    EXPECT_EQ(WithPrimary(before, 3).value_or("refused"), after);
  }
}

TEST(PolicyEditTest, ReadsUtf16ByItsUnitsInEitherOrder) {
  // U+0A0A is two bytes that each look like a line's end.
  std::string before = Utf16("#") + "\n\n" + Utf16("\n jwks: true\n").substr(2);
  std::string after = before + Utf16(" primary: 3\n").substr(2);
  EXPECT_EQ(WithPrimary(before, 3).value_or("refused"), after);
  for (std::string* text : {&before, &after}) {
    for (size_t i = 0; i < text->size(); i += 2) std::swap((*text)[i], (*text)[i + 1]);
  }
  EXPECT_EQ(WithPrimary(before, 3).value_or("refused"), after);
}

TEST(PolicyEditTest, ReplacesAValueHoweverItIsWritten) {
  for (const auto& [before, after] : std::initializer_list<std::pair<std::string, std::string>>{
           {"disabled: 1 # Leaked.\n", "disabled: [1, 2] # Leaked.\n"},
           {"disabled: [\n  1\n]\njwks: true", "disabled: [1, 2]\njwks: true"},
           {"disabled:\r\n  - 1\r\n  - 3 # Old.\r\njwks: true\r\n",
            "disabled: [1, 2] # Old.\r\njwks: true\r\n"},
           {"disabled:\n  # Leaked # twice.\n  - 3 # Why.\n  - 4\njwks: true",
            "disabled: [1, 2]\n  # Leaked # twice.\n  # Why.\njwks: true"},
           {"# disabled: 9\ndisabled: []\n", "# disabled: 9\ndisabled: [1, 2]\n"},
           {R"({"jwks":true,"disabled":"1"})", R"({"jwks":true,"disabled": [1, 2]})"},
           {Utf16("disabled: [1]\r\n"), Utf16("disabled: [1, 2]\r\n")},
       }) {
    Policy wanted = ParsePolicyFile(before).value();
    wanted.disabled = {1, 2};
    EXPECT_EQ(WithVersions(before, wanted).value_or("refused"), after);
  }
}

TEST(PolicyEditTest, ARefusalGivesItsCause) {
  // A line's end would become part of the path.
  EXPECT_THAT(WithPrimary("passphrase_file: |\n  a", 3), IsRefusedWith("changing another field"));
}

TEST(PolicyEditTest, NeverGivesAnInvalidPolicy) {
  EXPECT_THAT(WithPrimary("", 3), IsRefusedWith("empty"));
}

}  // namespace
}  // namespace stampede
