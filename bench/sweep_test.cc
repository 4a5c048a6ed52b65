#include "bench/sweep.h"

#include <gtest/gtest.h>

#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "bench/experiments.h"
#include "bench/keys.h"
#include "cpu/registry.h"

namespace stampede::bench {
namespace {

TEST(SweepTest, PrintsALineOfJsonForEachCombination) {
  std::stringstream out;
  const SweepOptions options = {.engines = {"cpu", "openssl"},
                                .bits = {2048},
                                .key_counts = {1, 3},
                                .seconds = 0.001,
                                .json = true};
  ASSERT_EQ(Sweep(options, out), absl::OkStatus());

  std::vector<std::pair<std::string, int>> rows;
  for (std::string line; std::getline(out, line);) {
    const auto row = nlohmann::json::parse(line);
    rows.emplace_back(row["engine"], row["keys"]);
    EXPECT_EQ(row["bits"], 2048);
    EXPECT_GT(row["operations_per_second"], 0);
  }
  EXPECT_EQ(rows, (decltype(rows){{"openssl", 1}, {"cpu", 1}, {"cpu", 3}}));
}

TEST(SweepTest, AllMeansEveryArithmeticThatTheMachineCanRun) {
  std::stringstream out;
  const SweepOptions options = {
      .engines = {"cpu"}, .arithmetics = {"all"}, .bits = {2048}, .seconds = 0.001, .json = true};
  ASSERT_EQ(Sweep(options, out), absl::OkStatus());

  std::vector<std::string> names;
  for (std::string line; std::getline(out, line);) {
    names.push_back(nlohmann::json::parse(line)["arithmetic"]);
  }
  EXPECT_EQ(names, CpuArithmeticNames(Processor::This()));
}

TEST(ExperimentsTest, EachHasOpenSslAtFourSizes) {
  std::stringstream out;
  ASSERT_EQ(RunExperiments(Seconds(0.001), /*json=*/true, out), absl::OkStatus());

  std::map<std::string, std::vector<int>> sizes;
  for (std::string line; std::getline(out, line);) {
    const auto row = nlohmann::json::parse(line);
    EXPECT_GT(row["operations_per_second"], 0);
    if (row["arithmetic"] == "openssl") sizes[row["experiment"]].push_back(row["bits"]);
  }
  EXPECT_EQ(sizes, (decltype(sizes){{"multiply", {128, 256, 384, 512}},
                                    {"square", {128, 256, 384, 512}},
                                    {"power-65537", {256, 512, 1024, 2048}}}));
}

TEST(InsecureKeysTest, AreDifferentAndOfTheSizeAskedFor) {
  std::set<Bytes> moduli;
  for (const int primes : {2, 3}) {
    for (const auto& key : MakeInsecureKeys(2050, primes, 7)) {
      EXPECT_EQ(key->public_key().bits(), 2050);
      EXPECT_EQ(key->primes(), primes);
      moduli.emplace(key->public_key().modulus().begin(), key->public_key().modulus().end());
    }
  }
  EXPECT_EQ(moduli.size(), 14);
}

}  // namespace
}  // namespace stampede::bench
