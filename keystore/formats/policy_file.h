#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "keystore/policy.h"

namespace stampede {

// Reads a policy's YAML. INVALID_ARGUMENT gives the line and the cause. Whether `primary` has a
// file is the caller's to check.
absl::StatusOr<Policy> ParsePolicyFile(std::string_view contents);

// Those of any well-formed YAML, even if it is no valid policy.
Revocations ParseRevocations(std::string_view contents);

}  // namespace stampede
