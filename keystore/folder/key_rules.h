#pragma once

#include <filesystem>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "keystore/formats/key_marks.h"
#include "keystore/policy.h"
#include "keystore/snapshot.h"

// How a key's files must agree with its policy. An error names the file, the cause and the remedy.

namespace stampede {

// Sets whether `version` is enabled, and what its file's `marks` leave it. Gives the cause if they
// leave it nothing, which disables it, and otherwise no text.
absl::StatusOr<std::string_view> FitToPolicy(const KeyMarks& marks, const Policy& policy,
                                             StoredVersion& version);

// Sets the primary of a key that has a version, and that has been fitted to its policy.
absl::Status ChoosePrimary(const std::filesystem::path& policy_file, StoredKey& key);

}  // namespace stampede
