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
#include "keystore/formats/policy_file.h"

namespace stampede {
namespace {

// A key may have a policy and no version: one not yet generated, or revoked whole.
struct Existing {
  StoredKey key;
  std::string policy_text;
};

absl::StatusOr<Existing> ReadExisting(const std::string& name, const KeyFiles& listed) {
  if (!listed.conflicts.empty()) return listed.conflicts[0];
  Existing existing = {.key = {.policy = Policy::Default(Purpose::kSign)}};
  const auto policy_file = std::ranges::find(listed.files, 0U, &ListedFile::version);
  if (policy_file != listed.files.end()) {
    const absl::StatusOr<SecretBytes> text = ReadSmallFile(policy_file->source);
    const absl::StatusOr<Policy> policy =
        text.ok() ? ParsePolicyFile(AsText(*text)) : text.status();
    if (!policy.ok()) return FileFault(policy_file->path, policy.status().message());
    existing = {.key = {.policy = *policy}, .policy_text = std::string(AsText(*text))};
  }
  if (std::ranges::none_of(listed.files, &ListedFile::version)) return existing;

  KeyReader reader(name);
  reader.Refresh(listed, nullptr, 1);
  std::vector<absl::Status> errors;
  std::optional<StoredKey> key = reader.Assemble(errors);
  if (!key) return errors[0];
  existing.key = *std::move(key);
  return existing;
}

// Sets `primary` and `new_policy`.
absl::Status KeepPrimary(const Existing& existing, NextVersion& next) {
  const StoredKey& key = existing.key;
  if (key.versions.empty()) {
    next.primary = next.version;
    if (key.policy.primary.value_or(next.version) != next.version) {
      return FileFault(next.policy_file,
                       absl::StrCat("its primary has no file, and the new version is ",
                                    next.version, "; remove `primary`"));
    }
    if (!next.policy_exists && next.purpose != Purpose::kSign) {
      next.new_policy = absl::StrCat("purpose: ", PurposeName(next.purpose), "\n");
    }
    return absl::OkStatus();
  }

  next.primary = key.primary;
  if (key.policy.primary) return absl::OkStatus();
  if (!key.versions[0].enabled) {
    return FileFault(key.versions[0].file,
                     "the key's only version is disabled, so cannot be its primary; enable it, or "
                     "delete this file and keep the policy");
  }
  const absl::StatusOr<std::string> policy = next.policy_exists
                                                 ? WithPrimary(existing.policy_text, key.primary)
                                                 : absl::StrCat("primary: ", key.primary, "\n");
  if (!policy.ok()) return FileFault(next.policy_file, policy.status().message());
  next.new_policy = *policy;
  return absl::OkStatus();
}

bool IsShared(const std::filesystem::path& policy_file, const FolderScan& scan) {
  return std::ranges::any_of(scan.keys, [&](const auto& key) {
    return std::ranges::any_of(key.second.files, [&](const ListedFile& file) {
      std::error_code ignored;
      return file.path != policy_file && equivalent(file.path, policy_file, ignored);
    });
  });
}

}  // namespace

absl::StatusOr<NextVersion> PlanNextVersion(const std::filesystem::path& folder,
                                            const std::string& name,
                                            std::optional<Purpose> purpose) {
  const std::vector<Listing> listings = ListFolders({&folder, 1});
  if (!listings[0].status.ok()) return listings[0].status;
  FolderScan scan = ScanListings(listings);
  const KeyFiles& listed = scan.keys[name];
  const absl::StatusOr<Existing> existing = ReadExisting(name, listed);
  if (!existing.ok()) return existing.status();
  const StoredKey& key = existing->key;

  NextVersion next = {.purpose = purpose.value_or(key.policy.purpose),
                      .policy_file = folder / PolicyFileName(name)};
  if (!listed.files.empty() && next.purpose != key.policy.purpose) {
    return FileFault(
        listed.files[0].path,
        absl::StrCat("the purpose of key ", name, " is ", PurposeName(key.policy.purpose),
                     "; leave out --purpose, or choose another name"));
  }
  uint32_t last = key.policy.disabled.empty() ? 0 : key.policy.disabled.back();
  for (const ListedFile& file : listed.files) {
    last = std::max(last, file.version);
    if (file.version != 0) continue;
    next.policy_file = file.path;
    next.policy_exists = true;
  }
  if (last == std::numeric_limits<uint32_t>::max()) {
    return FileFault(folder,
                     absl::StrCat("key ", name, " has used its last version; choose another name"));
  }
  next.version = last + 1;
  next.file = folder / KeyFileName(name, next.version);
  if (!key.versions.empty()) {
    next.bits = key.versions.back().key->public_key().bits();
    next.pss = key.versions.back().pss;
  }
  auto passphrase = ReadPassphrase(key.policy, next.policy_file);
  if (!passphrase.ok()) return passphrase.status();
  next.passphrase = *std::move(passphrase);
  if (absl::Status status = KeepPrimary(*existing, next); !status.ok()) return status;
  if (next.new_policy && IsShared(next.policy_file, scan)) {
    return FileFault(next.policy_file,
                     "it needs a `primary`, but other keys link to it; give this key a copy");
  }
  return next;
}

}  // namespace stampede
