#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "server/auth/grants.h"

namespace stampede {

// What one call asked for and had no right to.
struct Denials {
  int items = 0;
  std::string_view first_key;
};

// Decides on the key names of one call, before any is looked up, so that a refusal does not tell
// whether the key exists. Remembers the last, as a batch mostly names one. Thread-compatible.
class Authorizer {
 public:
  // `grants`, and the names given to Check, outlive it.
  Authorizer(const Grants& grants, Permission permission)
      : grants_(grants), permission_(permission) {}

  // OK if `name` has a key name's length and is granted. The error is for the caller.
  absl::Status Check(std::string_view name);

  const Denials& denials() const { return denials_; }

 private:
  const Grants& grants_;
  const Permission permission_;
  std::string_view last_allowed_;
  Denials denials_;
};

}  // namespace stampede
