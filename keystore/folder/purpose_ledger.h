#pragma once

#include <memory>
#include <set>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "keystore/policy.h"
#include "keystore/snapshot.h"

namespace stampede {

// Binds each modulus to one purpose, and never forgets. The purposes share one private operation,
// so a caller allowed one could forge or read another's. A policy that states another purpose
// takes a modulus over only if it has never been used, and no other key has it. Thread-compatible.
class PurposeLedger {
 public:
  // The key that is serving under a name, or null.
  using FindServing = absl::FunctionRef<const StoredKey*(const std::string& name)>;

  // Records all of the key's versions and sets their claims, or, with an error that names both
  // files, none.
  absl::Status Claim(StoredKey& key, FindServing find_serving);

 private:
  struct Record {
    Purpose purpose;
    std::string file;  // The first.
    std::set<std::string> names;
    std::shared_ptr<PurposeClaim> claim;
  };

  absl::flat_hash_map<std::string, Record> by_modulus_;
};

}  // namespace stampede
