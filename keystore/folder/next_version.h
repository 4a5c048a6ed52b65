#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/secret_bytes.h"
#include "keystore/policy.h"
#include "keystore/snapshot.h"

// These read a key folder, and write nothing. An error names the file, the cause and the remedy.

namespace stampede {

// How to add a version to a key, or its first, and leave the primary as it is.
struct NextVersion {
  uint32_t version = 1;  // Above every one that has a file or is disabled.
  std::filesystem::path file;
  uint32_t primary = 1;
  std::vector<StoredVersion> earlier;  // Ascending.

  Policy policy;
  std::optional<SecretBytes> passphrase;  // The policy's.
  // Where the policy is or would be, and what it must hold before `file` appears, if that differs.
  std::filesystem::path policy_file;
  bool policy_exists = false;
  std::optional<std::string> new_policy;
};

// Refuses a key that a server would, and a `purpose` other than the key's.
absl::StatusOr<NextVersion> PlanNextVersion(const std::filesystem::path& folder,
                                            const std::string& name,
                                            std::optional<Purpose> purpose);

// Refuses a modulus that a key in `folder` has for another purpose.
absl::Status CheckOnePurpose(const std::filesystem::path& folder, const PublicKey& key,
                             Purpose purpose);

}  // namespace stampede
