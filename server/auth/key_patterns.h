#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"

namespace stampede {

// A set of key names, given whole or with `*` for any run of characters. Thread-compatible.
class KeyPatterns {
 public:
  void Add(std::string_view pattern);

  // Costs one lookup, and one pass without backtracking for each pattern that has a `*`.
  bool Matches(std::string_view name) const;

 private:
  absl::flat_hash_set<std::string> names_;
  std::vector<std::vector<std::string>> wildcards_;  // Each split at its stars.
};

}  // namespace stampede
