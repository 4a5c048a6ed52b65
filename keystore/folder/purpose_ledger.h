#pragma once

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "keystore/policy.h"
#include "keystore/snapshot.h"

namespace stampede {

// Binds each modulus to the first purpose that it serves, and never forgets. The purposes share one
// private operation, so a caller allowed one could forge or read another's. Thread-compatible.
class PurposeLedger {
 public:
  // Records all of the key's versions, or, with an error that names both files, none.
  absl::Status Claim(const StoredKey& key);

 private:
  struct FirstUse {
    Purpose purpose;
    std::string file;
  };

  absl::flat_hash_map<std::string, FirstUse> by_modulus_;
};

}  // namespace stampede
