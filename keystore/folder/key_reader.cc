#include "keystore/folder/key_reader.h"

#include <sys/stat.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/file.h"
#include "base/sha256.h"
#include "keystore/file_name.h"
#include "keystore/folder/key_rules.h"
#include "keystore/folder/unwrapper.h"
#include "keystore/formats/certificates.h"
#include "keystore/formats/policy_file.h"
#include "keystore/jose.h"
#include "rsa/public_key_encoding.h"

namespace stampede {
namespace {

// d counts because implicit rejection hashes it.
bool IsSameKey(const StoredVersion& version, const KeyFile& file) {
  return !version.retired() && version.public_key() == file.key->public_key() &&
         version.pss == file.pss &&
         version.key->ExposeSecretNumbers().d == file.key->ExposeSecretNumbers().d;
}

void AddError(const SeenFile& file, const absl::Status& cause, Draft& draft) {
  draft.interrupted |= absl::IsAborted(cause);
  draft.errors.push_back(FileFault(file.path, cause.message()));
}

void ReadPolicy(const SeenFile& file, const SeenKey& seen, Draft& draft) {
  draft.policy_file = file.path;
  draft.policy.reset();
  const absl::StatusOr<SecretBytes> contents =
      seen.proposed_policy ? SecretBytes(seen.proposed_policy->begin(), seen.proposed_policy->end())
                           : file.watch.Read(file.source);
  if (!contents.ok()) return AddError(file, contents.status(), draft);
  const absl::StatusOr<Policy> policy = ParsePolicyFile(AsText(*contents));
  draft.revocations = policy.ok() ? Revocations{policy->disabled, policy->primary, policy->retired,
                                                policy->audits_each}
                                  : ParseRevocations(AsText(*contents));
  if (!policy.ok()) return AddError(file, policy.status(), draft);
  draft.policy = *policy;
}

// Half a passphrase opens nothing, so its writer may keep the file open.
absl::Status ReadPassphrase(Draft& draft, const std::stop_token& stop) {
  if (draft.policy->passphrase_file.empty()) return absl::OkStatus();
  SeenFile& file = draft.passphrase_file.emplace();
  file.source = draft.policy_file.parent_path() / draft.policy->passphrase_file;
  file.watch.Changed(file.source);
  absl::StatusOr<SecretBytes> passphrase = file.watch.ReadEvenIfOpen(file.source);
  draft.interrupted |= absl::IsAborted(passphrase.status());
  const bool is_wrapped = draft.policy->passphrase_is_wrapped;
  const std::string_view field = is_wrapped ? "wrapped_passphrase_file" : "passphrase_file";
  if (passphrase.ok()) {
    passphrase = is_wrapped ? Unwrapper::OfProcess().Unwrap(*passphrase, stop)
                            : ParsePassphraseFile(*passphrase);
  }
  if (passphrase.ok()) {
    draft.passphrase = *std::move(passphrase);
    return absl::OkStatus();
  }
  // The path is not shown, because the field may hold the passphrase itself, by mistake.
  if (absl::IsNotFound(passphrase.status())) {
    return FileFault(draft.policy_file,
                     absl::StrCat("its ", field,
                                  " does not exist; give the path of a file that holds the "
                                  "passphrase, absolute or from this folder"));
  }
  return FileFault(draft.policy_file,
                   absl::StrCat("its ", field, ": ", passphrase.status().message()));
}

absl::Time CreationTime(const SeenFile& file, const KeyMarks& marks) {
  if (marks.created) return *marks.created;
  struct stat status = {};
  return stat(file.source.c_str(), &status) == 0 ? absl::FromTimeT(status.st_mtime) : absl::Now();
}

void AddVersion(const SeenFile& file, const KeyFile& parsed, StoredKey& key, Draft& draft) {
  const PublicKey& public_key = parsed.public_half ? *parsed.public_half : parsed.key->public_key();
  StoredVersion version = {.version = file.version,
                           .key = parsed.key,
                           .kid = KeyId(public_key),
                           .file = file.path,
                           .pss = parsed.pss,
                           .certificates = parsed.certificates,
                           .created = CreationTime(file, parsed.marks)};
  version.retired_key = parsed.public_half;
  if (key.policy.Retires(file.version)) version.Retire();
  const absl::StatusOr<std::string_view> suspension =
      FitToPolicy(parsed.marks, key.policy, version);
  if (!suspension.ok()) return draft.errors.push_back(suspension.status());
  if (!suspension->empty()) {
    draft.warnings.push_back(FileFault(file.path, absl::StrCat("suspended, since ", *suspension)));
  }
  if (key.policy.jwks && version.enabled && version.pss && !SuitsJose(*version.pss)) {
    draft.warnings.push_back(FileFault(
        file.path,
        "left out of the JWKS, since its PSS parameters, such as a mask hash other than its hash, "
        "give signatures that verify under no `alg`; generate a new key"));
  }
  key.versions.push_back(std::move(version));
}

// Turns what each version's own file held into its chain. Half a file's certificates are whole, so
// a writer is no reason to wait.
void AddChains(const SeenKey& seen, StoredKey& key, Draft& draft) {
  std::vector<Bytes> beside;
  std::vector<std::pair<const SeenFile*, std::vector<Bytes>>> by_file;
  for (const SeenFile& file : seen.files) {
    if (!file.is_certificates) continue;
    const absl::StatusOr<SecretBytes> contents = file.watch.ReadEvenIfOpen(file.source);
    draft.interrupted |= absl::IsAborted(contents.status());
    if (contents.ok()) {
      std::ranges::copy(by_file.emplace_back(&file, FindCertificates(*contents)).second,
                        std::back_inserter(beside));
    } else {
      draft.warnings.push_back(
          FileFault(file.path, absl::StrCat("ignored: ", contents.status().message())));
    }
  }
  std::set<Bytes> used;
  for (StoredVersion& version : key.versions) {
    version.certificates = ChainOf(version.public_key(), version.certificates, beside);
    used.insert(version.certificates.begin(), version.certificates.end());
  }
  for (const auto& [file, found] : by_file) {
    const auto unused =
        std::ranges::count_if(found, [&](const Bytes& der) { return !used.contains(der); });
    if (found.empty()) {
      draft.warnings.push_back(
          FileFault(file->path, "ignored, since it holds no certificate in PEM or DER"));
    } else if (unused > 0) {
      draft.warnings.push_back(FileFault(
          file->path,
          absl::StrCat("ignored ", unused, " of its ", found.size(),
                       " certificates, which are damaged, superseded or in no version's chain")));
    }
  }
}

}  // namespace

SeenKey See(const std::string& name, const KeyFiles& listed) {
  KeyWatch watch;
  watch.Look(listed.files, /*serving=*/false, /*round=*/1);
  return {name, watch.Files(), listed.conflicts};
}

Draft KeyReader::Read(const SeenKey& seen, const std::stop_token& stop) {
  std::erase_if(parsed_, [&](const auto& entry) {
    return std::ranges::none_of(
        seen.files, [&](const SeenFile& file) { return file.watch.fingerprint() == entry.first; });
  });
  Draft draft = {.errors = seen.conflicts, .policy = Policy::Default(Purpose::kSign)};
  for (const SeenFile& file : seen.files) {
    if (file.is_policy()) ReadPolicy(file, seen, draft);
  }
  if (!draft.policy) return draft;
  if (absl::Status status = ReadPassphrase(draft, stop); !status.ok()) {
    draft.errors.push_back(status);
    return draft;
  }
  const std::string passphrase =
      draft.passphrase ? std::string(AsText(Sha256(*draft.passphrase))) : "";
  if (std::exchange(passphrase_fingerprint_, passphrase) != passphrase) parsed_.clear();

  StoredKey key = {.name = seen.name, .policy = *draft.policy};
  for (const SeenFile& file : seen.files) {
    if (file.version == 0 || stop.stop_requested()) continue;
    if (const absl::StatusOr<KeyFile> parsed = ReadKey(file, seen, draft); parsed.ok()) {
      AddVersion(file, *parsed, key, draft);
      if (key.policy.Retires(file.version))
        parsed_.erase(file.watch.fingerprint());  // Wipes its key.
    } else {
      AddError(file, parsed.status(), draft);
    }
  }
  if (!draft.errors.empty() || key.versions.empty()) return draft;

  if (key.policy.passphrase_is_wrapped) Unwrapper::OfProcess().Confirm(*draft.passphrase);
  std::ranges::sort(key.versions, {}, &StoredVersion::version);
  AddChains(seen, key, draft);
  const absl::Status status = ChoosePrimary(
      draft.policy_file.empty() ? key.versions[0].file.parent_path() / PolicyFileName(seen.name)
                                : draft.policy_file,
      key);
  if (status.ok()) {
    draft.key = std::move(key);
  } else {
    draft.errors.push_back(status);
  }
  return draft;
}

absl::StatusOr<KeyFile> KeyReader::ReadKey(const SeenFile& file, const SeenKey& seen,
                                           const Draft& draft) {
  auto known = parsed_.find(file.watch.fingerprint());
  if (known == parsed_.end()) {
    const absl::StatusOr<SecretBytes> contents = file.watch.Read(file.source);
    if (!contents.ok()) return contents.status();
    known =
        parsed_.emplace(file.watch.fingerprint(), ParseKeyFile(*contents, draft.passphrase)).first;
  }
  absl::StatusOr<KeyFile>& parsed = known->second;
  if (!parsed.ok() && draft.policy->Retires(file.version)) {
    const absl::StatusOr<SecretBytes> contents = file.watch.Read(file.source);
    if (!contents.ok()) return contents.status();
    if (std::optional<KeyFile> half = ParsePublicKeyFile(*contents)) return *std::move(half);
    if (absl::StartsWith(parsed.status().message(), "a public key")) {
      return absl::InvalidArgumentError(
          "a public key that is damaged, or not in the form that `openssl pkey -pubout` writes");
    }
  }
  const StoredVersion* old = seen.serving ? seen.serving->FindVersion(file.version) : nullptr;
  if (parsed.ok() && old != nullptr && IsSameKey(*old, *parsed)) parsed->key = old->key;
  return parsed;
}

}  // namespace stampede
