#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/auth/jwt/key_source.h"
#include "server/auth/rules.h"

namespace stampede {

struct AccessFile {
  std::vector<Rule> rules;
  std::vector<jwt::KeySource> issuers;  // One for each that some rule names. Paths are as written.
};

// The format is in docs/security.md. INVALID_ARGUMENT, as "line N: CAUSE".
absl::StatusOr<AccessFile> ParseAccessFile(std::string_view contents);

}  // namespace stampede
