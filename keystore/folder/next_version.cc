#include "keystore/folder/next_version.h"

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "keystore/file_name.h"
#include "keystore/folder/key_reader.h"
#include "keystore/folder/scan.h"
#include "keystore/formats/policy_edit.h"

namespace stampede {
namespace {

// Sets `primary` and `new_policy`. A key may have a policy and no version: one not yet generated,
// or revoked whole.
absl::Status KeepPrimary(const std::optional<StoredKey>& key, NextVersion& next) {
  if (!key) {
    next.primary = next.policy.primary.value_or(next.version);
    if (next.primary != next.version && !next.policy.Disables(next.primary)) {
      return FileFault(next.policy_file,
                       absl::StrCat("its primary has no file, and the new version is ",
                                    next.version, "; remove `primary`"));
    }
    if (!next.policy_exists && next.policy.purpose != Purpose::kSign) {
      next.new_policy = absl::StrCat("purpose: ", PurposeName(next.policy.purpose), "\n");
    }
    return absl::OkStatus();
  }

  next.primary = key->primary;
  if (next.policy.primary) return absl::OkStatus();
  absl::StatusOr<std::string> policy = absl::StrCat("primary: ", next.primary, "\n");
  if (next.policy_exists) {
    const absl::StatusOr<SecretBytes> text = ReadSmallFile(next.policy_file);
    policy = text.ok() ? WithPrimary(AsText(*text), next.primary) : text.status();
  }
  if (!policy.ok()) return FileFault(next.policy_file, policy.status().message());
  next.new_policy = *policy;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<NextVersion> PlanNextVersion(const std::filesystem::path& folder,
                                            const std::string& name,
                                            std::optional<Purpose> purpose) {
  const std::vector<Listing> listings = ListFolders({&folder, 1});
  if (!listings[0].status.ok()) return listings[0].status;
  FolderScan scan = ScanListings(listings);
  const KeyFiles& listed = scan.keys[name];
  Draft draft = KeyReader().Read(See(name, listed));
  if (!draft.errors.empty()) return draft.errors[0];

  NextVersion next = {.policy = *draft.policy,
                      .passphrase = std::move(draft.passphrase),
                      .policy_file = draft.policy_file,
                      .policy_exists = !draft.policy_file.empty()};
  if (!next.policy_exists) next.policy_file = folder / PolicyFileName(name);
  if (draft.key) next.earlier = draft.key->versions;
  if (purpose.value_or(next.policy.purpose) != next.policy.purpose) {
    if (!listed.files.empty()) {
      return FileFault(
          listed.files[0].path,
          absl::StrCat("the purpose of key ", name, " is ", PurposeName(next.policy.purpose),
                       ", not ", PurposeName(*purpose), "; choose another name"));
    }
    next.policy = Policy::Default(*purpose);
    next.policy.states_purpose = true;
  }
  uint32_t last = next.policy.disabled.empty() ? 0 : next.policy.disabled.back();
  if (!next.policy.retired.empty()) last = std::max(last, next.policy.retired.back());
  for (const ListedFile& file : listed.files) last = std::max(last, file.version);
  if (last == std::numeric_limits<uint32_t>::max()) {
    return FileFault(folder,
                     absl::StrCat("key ", name, " has used its last version; choose another name"));
  }
  next.version = last + 1;
  next.file = folder / KeyFileName(name, next.version);
  if (absl::Status status = KeepPrimary(draft.key, next); !status.ok()) return status;
  if (next.new_policy && IsShared(next.policy_file, scan)) {
    return FileFault(next.policy_file,
                     "it needs a `primary`, but other keys link to it; give this key a copy");
  }
  return next;
}

absl::Status CheckOnePurpose(const std::filesystem::path& folder, const PublicKey& key,
                             Purpose purpose) {
  const FolderScan scan = ScanListings(ListFolders({&folder, 1}));
  for (const auto& [name, listed] : scan.keys) {
    // The policy alone is far quicker to read.
    KeyFiles policy_only = listed;
    std::erase_if(policy_only.files, [](const ListedFile& file) { return !file.is_policy(); });
    const std::optional<Policy> policy = KeyReader().Read(See(name, policy_only)).policy;
    if (!policy || policy->purpose == purpose) continue;
    const StoredKey other = KeyReader().Read(See(name, listed)).key.value_or(StoredKey());
    for (const StoredVersion& version : other.versions) {
      if (!std::ranges::equal(version.public_key().modulus(), key.modulus())) continue;
      return FileFault(version.file, absl::StrCat("it has the same modulus and the purpose ",
                                                  PurposeName(policy->purpose),
                                                  "; give each purpose its own key"));
    }
  }
  return absl::OkStatus();
}

}  // namespace stampede
