#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "keystore/policy.h"

namespace stampede {

// A valid policy file that names no primary, with `primary` added and every other byte kept. The
// field becomes the document's last line, indented as the first field is; in braces, it comes
// first. INVALID_ARGUMENT if the result would not be valid, or would differ in another field.
absl::StatusOr<std::string> WithPrimary(std::string_view contents, uint32_t primary);

// The same for any changes to `primary`, `disabled` and `retired` that `wanted` has. A field that
// is there keeps its place, and the comment after it.
absl::StatusOr<std::string> WithVersions(std::string_view contents, const Policy& wanted);

}  // namespace stampede
