#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "base/secret_bytes.h"
#include "keystore/policy.h"
#include "rsa/pss_restrictions.h"

namespace stampede {

// How to add a version to a key, or its first, and leave the primary as it is.
struct NextVersion {
  uint32_t version = 1;  // Above every one that has a file or is disabled.
  std::filesystem::path file;
  Purpose purpose = Purpose::kSign;
  uint32_t primary = 1;

  // Those of the newest version, if there is one.
  std::optional<int> bits;
  std::optional<PssRestrictions> pss;
  std::optional<SecretBytes> passphrase;  // The policy's.

  // Where the policy is or would be, and what it must hold before `file` appears, if that differs.
  std::filesystem::path policy_file;
  bool policy_exists = false;
  std::optional<std::string> new_policy;
};

// Reads the files of key `name` in `folder`, and writes nothing. Refuses a key that a server would,
// and a `purpose` other than the key's. An error names the file, the cause and the remedy.
absl::StatusOr<NextVersion> PlanNextVersion(const std::filesystem::path& folder,
                                            const std::string& name,
                                            std::optional<Purpose> purpose);

}  // namespace stampede
