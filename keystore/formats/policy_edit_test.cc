#include "keystore/formats/policy_edit.h"

#include <gtest/gtest.h>

#include <string>
#include <utility>

#include "base/status_matchers.h"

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

TEST(PolicyEditTest, NeverGivesAnInvalidPolicy) {
  EXPECT_THAT(WithPrimary("disabled: [3]\n", 3), IsRefusedWith("cannot add `primary: 3`"));
  EXPECT_THAT(WithPrimary("", 3), IsRefusedWith("empty"));
}

}  // namespace
}  // namespace stampede
