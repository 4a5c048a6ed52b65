#include "keystore/folder/filter.h"

#include <gmock/gmock.h>

#include <chrono>

namespace stampede {
namespace {

using namespace std::chrono_literals;

std::string Outcome(const std::string& script, Duration limit = 60s) {
  const auto output =
      RunFilter({"sh", "-c", script}, AsBytes("wrapped"), limit, /*max_output_bytes=*/7);
  return std::string(output.ok() ? AsText(*output) : output.status().message());
}

TEST(FilterTest, GivesTheOutputOrNamesTheFault) {
  EXPECT_EQ(Outcome("tr a-z A-Z"), "WRAPPED");
  EXPECT_EQ(Outcome("cat; echo"), "printed over 7 bytes");
  EXPECT_EQ(Outcome("yes"), "printed over 7 bytes");
  EXPECT_EQ(Outcome("echo secret; echo first >&2; echo denied >&2; exit 3"),
            R"(exited with 3, saying "denied")");
  EXPECT_THAT(Outcome("yes >&2"), testing::StartsWith("exited with 1"));
  EXPECT_EQ(Outcome("kill -9 $$"), R"(ended by signal 9, saying "")");
  EXPECT_EQ(Outcome("sleep 600", 1s), "took over 1 s, and was killed");
  EXPECT_THAT(RunFilter({"no-such-program"}, {}, 1s, 1).status().message(),
              testing::StartsWith(R"(cannot start "no-such-program")"));
}

}  // namespace
}  // namespace stampede
