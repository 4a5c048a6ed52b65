#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "keystore/policy.h"

namespace stampede {

// What an operator can do to one version. Enabling undoes a disabling, or else a retirement.
enum class VersionStep : uint8_t { kPromote, kRetire, kDisable, kEnable };

struct PolicyEdit {
  std::filesystem::path file;
  bool exists = false;
  std::string contents;  // Empty if nothing needs to change.
  Policy policy;
};

// Writes nothing. Refuses a step after which a server would refuse the key. Disabling needs only a
// valid policy, since it must work in an emergency. An error names the file and the cause.
absl::StatusOr<PolicyEdit> PlanStep(const std::filesystem::path& folder, const std::string& name,
                                    VersionStep step, uint32_t version);

}  // namespace stampede
