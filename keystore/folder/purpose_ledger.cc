#include "keystore/folder/purpose_ledger.h"

#include "absl/strings/str_cat.h"
#include "base/file.h"

namespace stampede {

absl::Status PurposeLedger::Claim(const StoredKey& key) {
  const Purpose purpose = key.policy.purpose;
  for (const StoredVersion& version : key.versions) {
    const auto found = by_modulus_.find(AsText(version.key->public_key().modulus()));
    if (found == by_modulus_.end() || found->second.purpose == purpose) continue;
    const FirstUse& first = found->second;
    const std::string cause =
        first.file == version.file
            ? absl::StrCat("it has served the purpose ", PurposeName(first.purpose),
                           ", which a reload never changes; restore its policy, or use a new key")
            : absl::StrCat(Printable(first.file), " has the same modulus and the purpose ",
                           PurposeName(first.purpose), "; give each purpose its own key");
    return FileFault(version.file,
                     absl::StrCat("its purpose is ", PurposeName(purpose), ", but ", cause));
  }
  for (const StoredVersion& version : key.versions) {
    by_modulus_.try_emplace(AsText(version.key->public_key().modulus()),
                            FirstUse{purpose, version.file});
  }
  return absl::OkStatus();
}

}  // namespace stampede
