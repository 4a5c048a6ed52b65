#include "keystore/folder/purpose_ledger.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/file.h"

namespace stampede {
namespace {

std::string_view ModulusOf(const StoredVersion& version) {
  return AsText(version.public_key().modulus());
}

absl::Status Conflict(const StoredVersion& version, Purpose purpose, const std::string& first_file,
                      Purpose first_purpose) {
  const std::string cause =
      first_file == version.file
          ? absl::StrCat("it has served the purpose ", PurposeName(first_purpose),
                         "; restore its policy, or use a new key")
          : absl::StrCat(Printable(first_file), " has the same modulus and the purpose ",
                         PurposeName(first_purpose), "; give each purpose its own key");
  return FileFault(version.file,
                   absl::StrCat("its purpose is ", PurposeName(purpose), ", but ", cause));
}

}  // namespace

absl::Status PurposeLedger::Claim(StoredKey& key, FindServing find_serving) {
  const Purpose purpose = key.policy.purpose;
  std::vector<PurposeClaim*> withdrawn;
  for (const StoredVersion& version : key.versions) {
    const auto found = by_modulus_.find(ModulusOf(version));
    if (found == by_modulus_.end() || found->second.purpose == purpose) continue;
    const Record& record = found->second;
    const bool is_shared = std::ranges::any_of(record.names, [&](const std::string& name) {
      const StoredKey* other = name == key.name ? nullptr : find_serving(name);
      return other != nullptr &&
             std::ranges::count(other->versions, record.claim, &StoredVersion::claim) > 0;
    });
    if (!key.policy.states_purpose || is_shared || !record.claim->Withdraw()) {
      for (PurposeClaim* claim : withdrawn) claim->Restore();
      return Conflict(version, purpose, record.file, record.purpose);
    }
    withdrawn.push_back(record.claim.get());
  }
  for (StoredVersion& version : key.versions) {
    Record& record = by_modulus_[ModulusOf(version)];
    if (record.claim == nullptr || record.purpose != purpose) {
      record = {purpose, version.file, {}, std::make_shared<PurposeClaim>()};
    }
    record.names.insert(key.name);
    version.claim = record.claim;
  }
  return absl::OkStatus();
}

}  // namespace stampede
