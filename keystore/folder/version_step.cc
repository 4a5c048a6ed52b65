#include "keystore/folder/version_step.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "keystore/file_name.h"
#include "keystore/folder/key_reader.h"
#include "keystore/folder/scan.h"
#include "keystore/formats/policy_edit.h"
#include "keystore/formats/policy_file.h"

namespace stampede {
namespace {

void Insert(uint32_t version, std::vector<uint32_t>& list) {
  if (std::ranges::count(list, version) == 0)
    list.insert(std::ranges::upper_bound(list, version), version);
}

// The cause, if the step is refused.
std::string_view Take(VersionStep step, uint32_t version, Policy& policy) {
  switch (step) {
    case VersionStep::kPromote:
      if (policy.Disables(version) || policy.Retires(version))
        return "is disabled or retired; enable it first";
      policy.primary = version;
      break;
    case VersionStep::kRetire:
      if (policy.purpose != Purpose::kSign)
        return "does not sign, so it can be disabled but not retired";
      if (policy.primary.value_or(version) == version)
        return "is the primary; promote another first";
      Insert(version, policy.retired);
      break;
    case VersionStep::kDisable:
      Insert(version, policy.disabled);
      break;
    case VersionStep::kEnable:
      if (std::erase(policy.disabled, version) == 0) std::erase(policy.retired, version);
  }
  return "";
}

}  // namespace

absl::StatusOr<PolicyEdit> PlanStep(const std::filesystem::path& folder, const std::string& name,
                                    VersionStep step, uint32_t version) {
  const std::vector<Listing> listings = ListFolders({&folder, 1});
  if (!listings[0].status.ok()) return listings[0].status;
  FolderScan scan = ScanListings(listings);
  KeyFiles listed = scan.keys[name];
  if (std::ranges::count(listed.files, version, &ListedFile::version) == 0) {
    return FileFault(folder,
                     absl::StrCat("key ", name, " has no file for version ", version, " here"));
  }
  const auto found = std::ranges::find_if(listed.files, &ListedFile::is_policy);
  PolicyEdit edit = {.exists = found != listed.files.end()};
  edit.file = edit.exists ? found->path : folder / PolicyFileName(name);
  const auto fault = [&](const absl::Status& cause) {
    return FileFault(edit.file, cause.message());
  };

  std::string before = "purpose: sign\n";  // As a key with no policy has it.
  if (edit.exists) {
    const absl::StatusOr<SecretBytes> contents = ReadSmallFile(edit.file);
    if (!contents.ok()) return fault(contents.status());
    before = AsText(*contents);
  } else {
    listed.files.push_back({edit.file, edit.file});
  }
  const absl::StatusOr<Policy> old_policy = ParsePolicyFile(before);
  if (!old_policy.ok()) return fault(old_policy.status());
  edit.policy = *old_policy;
  if (const std::string_view refusal = Take(step, version, edit.policy); !refusal.empty()) {
    return absl::FailedPreconditionError(
        absl::StrCat("version ", version, " of key ", name, " ", refusal));
  }
  if (edit.policy == *old_policy) return edit;
  if (IsShared(edit.file, scan))
    return FileFault(edit.file, "other keys link to it; give this key a copy");

  absl::StatusOr<std::string> after = WithVersions(before, edit.policy);
  if (!after.ok()) return fault(after.status());
  // A stated purpose would override what the key's own file says.
  edit.contents = edit.exists ? *after : after->substr(before.size());
  if (step == VersionStep::kDisable) return edit;
  SeenKey seen = See(name, listed);
  seen.proposed_policy = edit.contents;
  const Draft draft = KeyReader().Read(seen);
  if (!draft.errors.empty()) return draft.errors[0];
  if (step == VersionStep::kPromote && !draft.key->FindVersion(version)->enabled) {
    return FileFault(edit.file, absl::StrCat("the file of version ", version,
                                             " leaves it suspended under this policy"));
  }
  return edit;
}

}  // namespace stampede
