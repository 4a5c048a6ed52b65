#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/auth/rules.h"

namespace stampede {

// The format is in docs/security.md. INVALID_ARGUMENT, as "line N: CAUSE".
absl::StatusOr<std::vector<Rule>> ParseAccessFile(std::string_view contents);

}  // namespace stampede
