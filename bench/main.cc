#include <CLI/CLI.hpp>
#include <iostream>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "bench/experiments.h"
#include "bench/keys.h"
#include "bench/sweep.h"
#include "proto/version.h"
#include "server/app/engines.h"

namespace stampede::bench {
namespace {

int Main(int argc, char** argv) {
  SweepOptions options;
  std::string key_folder;
  bool decrypt = false, experiments = false;
  std::vector<std::string> arithmetics = ArithmeticNames();
  arithmetics.emplace_back(kAllArithmetics);
  const CLI::Validator even(
      [](const std::string& number) { return number.back() % 2 == 0 ? "" : "must be even"; }, "");

  CLI::App app("Times Stampede's engines beside OpenSSL, with no network. Lists take commas.",
               "stampede-bench");
  app.set_version_flag("--version", absl::StrCat("stampede-bench ", kVersion));
  app.option_defaults()->delimiter(',');
  app.add_option("--engine", options.engines, "What to time; by default all that the machine has")
      ->check(CLI::IsMember({"gpu", "cpu", "openssl"}));
  app.add_option("--arithmetic", options.arithmetics, "The methods; by default the fastest")
      ->check(CLI::IsMember(arithmetics));
  app.add_option("--bits", options.bits, "Key sizes")
      ->check(CLI::Range(2048, 8192) & even)
      ->capture_default_str();
  app.add_option("--primes", options.primes, "How many primes a key has")
      ->check(CLI::Range(2, 5))
      ->capture_default_str();
  app.add_option("--keys", options.key_counts, "How many keys the items are drawn from")
      ->check(CLI::Range(1, 100'000))
      ->capture_default_str();
  app.add_option("--batch", options.batch_sizes, "The GPU's batch sizes; by default a full one")
      ->check(CLI::NonNegativeNumber);
  app.add_option("--in-flight", options.in_flight, "The GPU's batches at once; by default its own")
      ->check(CLI::Range(1, 64));
  app.add_option("--seconds", options.seconds, "For each row")
      ->check(CLI::Range(0.001, 3600.0))
      ->capture_default_str();
  app.add_flag("--json", options.json, "Print a line of JSON for each row");
  CLI::Option* write = app.add_option("--write-keys", key_folder,
                                      "Time nothing; write --keys insecure keys of each size here")
                           ->delimiter('\0')
                           ->type_name("DIR");
  app.add_flag("--decrypt", decrypt, "Write keys that decrypt")->needs(write);
  app.add_flag("--experiments", experiments,
               "Time bare modular products, as the publications do, instead of the engines")
      ->excludes(write, "--engine", "--arithmetic", "--bits", "--primes", "--keys", "--batch",
                 "--in-flight");
  CLI11_PARSE(app, argc, argv);

  absl::Status status;
  if (experiments) {
    status = RunExperiments(Seconds(options.seconds), options.json, std::cout);
  } else if (key_folder.empty()) {
    status = Sweep(options, std::cout);
  } else {
    status = ForEachKeySize(options,
                            [&](const Keys& keys) { return WriteKeys(keys, key_folder, decrypt); });
  }
  if (!status.ok()) std::cerr << "stampede-bench: " << status.message() << "\n";
  return status.ok() ? 0 : 1;
}

}  // namespace
}  // namespace stampede::bench

int main(int argc, char** argv) { return stampede::bench::Main(argc, argv); }
