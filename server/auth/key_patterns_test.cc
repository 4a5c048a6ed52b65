#include "server/auth/key_patterns.h"

#include <fnmatch.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

namespace stampede {
namespace {

bool Matches(std::string_view pattern, std::string_view name) {
  KeyPatterns patterns;
  patterns.Add(pattern);
  return patterns.Matches(name);
}

std::vector<std::string> AllStrings(std::string_view alphabet, size_t max_size) {
  std::vector<std::string> all = {""};
  for (size_t i = 0; all[i].size() < max_size; ++i) {
    for (const char letter : alphabet) all.push_back(all[i] + letter);
  }
  return all;
}

TEST(KeyPatternsTest, AgreesWithFnmatchOnEveryShortPattern) {
  const std::vector<std::string> names = AllStrings("ab", 6);
  for (const std::string& pattern : AllStrings("ab*", 6)) {
    for (const std::string& name : names) {
      ASSERT_EQ(Matches(pattern, name), fnmatch(pattern.c_str(), name.c_str(), 0) == 0)
          << pattern << " " << name;
    }
  }
}

TEST(KeyPatternsTest, OnlyTheStarIsSpecial) {
  EXPECT_FALSE(Matches("a.c", "abc"));
  EXPECT_FALSE(Matches("jwt", "JWT"));
  EXPECT_FALSE(Matches("jwt", "*"));
  EXPECT_FALSE(Matches("jwt", std::string_view("jwt\0x", 5)));
}

// Backtracking would never finish.
TEST(KeyPatternsTest, ManyStarsFinish) {
  std::string pattern;
  for (int i = 0; i < 60; ++i) pattern += "*a";
  EXPECT_FALSE(Matches(pattern + "*b*", std::string(128, 'a')));
  EXPECT_TRUE(Matches(pattern + "*", std::string(128, 'a')));
}

}  // namespace
}  // namespace stampede
