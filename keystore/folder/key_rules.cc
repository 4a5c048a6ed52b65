#include "keystore/folder/key_rules.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "keystore/file_name.h"
#include "rsa/signature_padding.h"

namespace stampede {
namespace {

// Refuses a key with the PSS OID that its policy leaves nothing to do.
absl::Status CheckUsable(const StoredVersion& version, const Policy& policy) {
  if (!version.pss || !version.enabled || policy.purpose == Purpose::kBlindSign) {
    return absl::OkStatus();
  }
  if (!policy.Allows(Padding::kPss)) {
    return FileFault(version.file,
                     "an RSA-PSS key only signs, with pss, which its policy does not allow; change "
                     "the policy, or use a plain RSA key");
  }
  const std::optional<Hash> hash = version.pss->hash;
  if (hash && !policy.Allows(*hash)) {
    return FileFault(version.file, absl::StrCat("an RSA-PSS key bound to ", HashName(*hash),
                                                "; list that in its policy's hashes"));
  }
  if (hash && version.pss->min_salt_length > MaxPssSaltSize(*hash, version.public_key().bits())) {
    return FileFault(
        version.file,
        "an RSA-PSS key whose least salt does not fit its modulus; generate a new key");
  }
  return absl::OkStatus();
}

std::string_view Narrow(const KeyMarks& marks, const Policy& policy, StoredVersion& version) {
  if (!policy.states_purpose && !marks.signs) {
    return "its use, key_ops or alg is not for signing; state the `purpose` in its policy";
  }
  const JoseAlgorithm* algorithm = marks.algorithm;
  if (algorithm == nullptr || algorithm->purpose != policy.purpose) return {};
  if (!policy.states_paddings) version.only_padding = algorithm->padding;
  if (!policy.states_hashes) version.only_hash = algorithm->hash;
  if (!version.only_padding || policy.Allows(*version.only_padding)) return {};
  return "its alg has a padding that is off by default; list that in its policy's `paddings`";
}

}  // namespace

absl::StatusOr<std::string_view> FitToPolicy(const KeyMarks& marks, const Policy& policy,
                                             StoredVersion& version) {
  if (marks.purpose.value_or(policy.purpose) != policy.purpose) {
    const char* recorded = PurposeName(*marks.purpose);
    return FileFault(version.file, absl::StrCat("it was made for the purpose ", recorded,
                                                ", and no policy says `", "purpose: ", recorded,
                                                "`; restore its policy"));
  }
  const std::string_view suspension = Narrow(marks, policy, version);
  const bool disabled = policy.Disables(version.version);
  version.enabled = !disabled && suspension.empty();
  if (absl::Status status = CheckUsable(version, policy); !status.ok()) return status;
  return disabled ? std::string_view() : suspension;
}

absl::Status ChoosePrimary(const std::filesystem::path& policy_file, StoredKey& key) {
  key.primary = key.policy.primary.value_or(key.versions[0].version);
  const bool suspended = (key.policy.primary && key.policy.Disables(key.primary)) ||
                         std::ranges::none_of(key.versions, &StoredVersion::enabled);
  if (suspended) return absl::OkStatus();
  if (key.FindVersion(key.primary) == nullptr) {
    return FileFault(policy_file,
                     absl::StrCat("the primary is version ", key.primary, ", but there is no ",
                                  KeyFileName(key.name, key.primary), "; add it, or name another"));
  }
  if (key.FindVersion(key.primary)->retired() && key.versions.size() == 1) {
    return FileFault(policy_file, "its only version is retired; add and promote another first");
  }
  if (key.policy.primary || key.versions.size() == 1) return absl::OkStatus();
  return FileFault(policy_file,
                   absl::StrCat("key ", key.name, " has several versions, so this file must name ",
                                "the primary, as in `primary: ", key.primary, "`"));
}

}  // namespace stampede
