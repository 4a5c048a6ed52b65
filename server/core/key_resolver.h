#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/core/items.h"
#include "server/core/key_set.h"
#include "server/core/resolved_key.h"

namespace stampede {

// Finds the keys that one call's items name. Remembers the last, as a batch mostly names one.
// Thread-compatible.
class KeyResolver {
 public:
  // `keys`, and the choices given to Resolve, outlive it. A public operation's result says which
  // version made it, so its caller never has to name one.
  KeyResolver(const KeySet& keys, Purpose purpose, bool is_public)
      : keys_(keys), purpose_(purpose), is_public_(is_public) {}

  // Applies the rules for `key`, `key_version` and `kid`. The error is for the caller. Even then,
  // `key.stored` is set if the name is a key's. A version that it resolves for a private operation
  // counts as used.
  absl::Status Resolve(const KeyChoice& choice, ResolvedKey& key);

 private:
  absl::Status LookUp(std::string_view name, uint32_t number, ResolvedKey& resolved) const;

  const KeySet& keys_;
  const Purpose purpose_;
  const bool is_public_;
  KeyChoice last_choice_;
  ResolvedKey last_;
};

}  // namespace stampede
