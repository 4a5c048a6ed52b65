#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "bench/keys.h"

namespace stampede::bench {

inline constexpr char kAllArithmetics[] = "all";

struct SweepOptions {
  std::vector<std::string> engines;  // Of "gpu", "cpu" and "openssl". Empty: all there are.
  std::vector<std::string>
      arithmetics;  // An engine runs its fastest if these name none of its own.
  std::vector<int> bits = {2048, 3072, 4096};
  std::vector<int> primes = {2};  // A count that a size does not allow is left out for it.
  std::vector<int> key_counts = {1};
  std::vector<int> batch_sizes = {0};  // For the GPU. 0 is a full batch.
  int in_flight = 0;                   // For the GPU. 0 is the engine's own.
  double seconds = 2;
  bool json = false;
};

// Calls body(keys) for each size and count of primes, until it fails.
absl::Status ForEachKeySize(const SweepOptions& options,
                            absl::FunctionRef<absl::Status(const Keys&)> body);

// Measures every combination, one after another, and prints a table row or a line of JSON for each.
absl::Status Sweep(const SweepOptions& options, std::ostream& out);

}  // namespace stampede::bench
