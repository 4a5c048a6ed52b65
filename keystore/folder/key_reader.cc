#include "keystore/folder/key_reader.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "keystore/file_name.h"
#include "keystore/formats/key_file.h"
#include "keystore/formats/policy_file.h"
#include "rsa/public_key_encoding.h"
#include "rsa/signature_padding.h"

namespace stampede {
namespace {

namespace fs = std::filesystem;

fs::path PassphraseFile(const Policy& policy, const fs::path& policy_file) {
  return policy_file.parent_path() / policy.passphrase_file;
}

absl::StatusOr<SecretBytes> ReadWatched(const fs::path& file, FileWatch& watch) {
  absl::StatusOr<SecretBytes> contents = watch.Read(file);
  // Look again next time, even if the same contents come back.
  if (absl::IsAborted(contents.status())) watch = {};
  return contents;
}

// d counts because implicit rejection hashes it.
bool IsSameKey(const StoredVersion& version, const KeyFile& file) {
  return version.key->public_key() == file.key->public_key() && version.pss == file.pss &&
         version.key->ExposeSecretNumbers().d == file.key->ExposeSecretNumbers().d;
}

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
  if (hash &&
      version.pss->min_salt_length > MaxPssSaltSize(*hash, version.key->public_key().bits())) {
    return FileFault(
        version.file,
        "an RSA-PSS key whose least salt does not fit its modulus; generate a new key");
  }
  return absl::OkStatus();
}

absl::Status ChoosePrimary(const fs::path& policy_file, StoredKey& key) {
  if (key.versions.empty()) {
    return FileFault(policy_file,
                     absl::StrCat("a policy with no key; add ", KeyFileName(key.name, 1),
                                  " beside it, or remove it"));
  }
  key.primary = key.policy.primary.value_or(key.versions[0].version);
  if (key.FindVersion(key.primary) == nullptr) {
    return FileFault(policy_file,
                     absl::StrCat("the primary is version ", key.primary, ", but there is no ",
                                  KeyFileName(key.name, key.primary), "; add it, or name another"));
  }
  if (key.policy.primary || key.versions.size() == 1) return absl::OkStatus();
  return FileFault(policy_file,
                   absl::StrCat("key ", key.name, " has several versions, so this file must name ",
                                "the primary, as in `primary: ", key.primary, "`"));
}

absl::StatusOr<std::optional<SecretBytes>> ReadPassphrase(const Policy& policy,
                                                          const fs::path& policy_file,
                                                          FileWatch& watch) {
  const fs::path file = PassphraseFile(policy, policy_file);
  absl::StatusOr<SecretBytes> passphrase = ReadWatched(file, watch);
  if (passphrase.ok()) passphrase = ParsePassphraseFile(*passphrase);
  if (passphrase.ok()) return *std::move(passphrase);
  // The path is not shown, because the field may hold the passphrase itself, by mistake.
  if (absl::IsNotFound(passphrase.status())) {
    return FileFault(policy_file,
                     "its passphrase_file does not exist; give the path of a file that holds the "
                     "passphrase, absolute or from this folder");
  }
  return FileFault(policy_file,
                   absl::StrCat("its passphrase_file: ", passphrase.status().message()));
}

}  // namespace

absl::StatusOr<std::optional<SecretBytes>> ReadPassphrase(const Policy& policy,
                                                          const fs::path& policy_file) {
  if (policy.passphrase_file.empty()) return std::nullopt;
  FileWatch watch;
  watch.Changed(PassphraseFile(policy, policy_file));
  return ReadPassphrase(policy, policy_file, watch);
}

void KeyReader::Refresh(const KeyFiles& listed, const StoredKey* serving, uint64_t round) {
  Watch(listed, round);
  conflicts_ = listed.conflicts;

  const ListedFile* policy_file = nullptr;
  const Policy* policy = nullptr;
  for (const ListedFile& entry : listed.files) {
    if (entry.version != 0) continue;
    File& file = files_[entry.path.native()];
    if (!file.parsed) ReadPolicy(entry, file);
    policy_file = &entry;
    policy = file.policy ? &*file.policy : nullptr;
  }
  if (policy_file != nullptr && policy == nullptr) {
    if (changed_in_ == round) ReadPlainKeys(listed, serving);
    return;
  }

  const bool locked = policy != nullptr && !policy->passphrase_file.empty();
  const bool new_passphrase =
      locked ? passphrase_watch_.Changed(PassphraseFile(*policy, policy_file->path))
             : !std::exchange(passphrase_watch_, {}).fingerprint().empty();
  if (new_passphrase) changed_in_ = round;
  if (changed_in_ != round) return;

  absl::StatusOr<std::optional<SecretBytes>> passphrase = std::nullopt;
  if (locked) passphrase = ReadPassphrase(*policy, policy_file->path, passphrase_watch_);
  passphrase_status_ = passphrase.status();
  for (const ListedFile& entry : listed.files) {
    if (entry.version == 0) continue;
    File& file = files_[entry.path.native()];
    if (new_passphrase) file.parsed = false;
    if (!file.parsed && passphrase.ok()) ReadKey(entry, *passphrase, serving, file);
  }
}

void KeyReader::ReadPlainKeys(const KeyFiles& listed, const StoredKey* serving) {
  for (const ListedFile& entry : listed.files) {
    File& file = files_[entry.path.native()];
    if (entry.version == 0 || file.parsed) continue;
    ReadKey(entry, std::nullopt, serving, file);
    file.parsed = std::exchange(file.status, {}).ok();
  }
}

void KeyReader::Watch(const KeyFiles& listed, uint64_t round) {
  for (auto& [path, file] : files_) file.listed = false;
  for (const ListedFile& entry : listed.files) {
    File& file = files_[entry.path.native()];
    file.listed = true;
    if (!file.watch.Changed(entry.source)) continue;
    std::error_code error;
    const bool gone = !fs::exists(entry.source, error) && !error;
    file = {.version = entry.version, .watch = file.watch, .changed_in = round, .gone = gone};
    changed_in_ = round;
  }
  for (auto& [path, file] : files_) {
    if (file.listed || (file.gone && file.watch.fingerprint().empty())) continue;
    file = {.version = file.version, .changed_in = round, .listed = false, .gone = true};
    changed_in_ = round;
  }
  std::erase_if(files_, [&](const auto& entry) {
    return !entry.second.listed && entry.second.changed_in < round;
  });
}

void KeyReader::ReadPolicy(const ListedFile& listed, File& file) {
  const absl::StatusOr<SecretBytes> contents = ReadWatched(listed.source, file.watch);
  file.parsed = true;
  file.status = contents.status();
  if (!contents.ok()) return;
  absl::StatusOr<Policy> policy = ParsePolicyFile(AsText(*contents));
  file.status = policy.status();
  if (policy.ok()) file.policy = *std::move(policy);
}

void KeyReader::ReadKey(const ListedFile& listed, const std::optional<SecretBytes>& passphrase,
                        const StoredKey* serving, File& file) {
  const absl::StatusOr<SecretBytes> contents = ReadWatched(listed.source, file.watch);
  file.parsed = true;
  file.status = contents.status();
  if (!contents.ok()) return;
  const absl::StatusOr<KeyFile> parsed = ParseKeyFile(*contents, passphrase);
  file.status = parsed.status();
  if (!parsed.ok()) return;
  const StoredVersion* old = serving != nullptr ? serving->FindVersion(listed.version) : nullptr;
  file.stored = {.version = listed.version,
                 .key = old != nullptr && IsSameKey(*old, *parsed) ? old->key : parsed->key,
                 .kid = KeyId(parsed->key->public_key()),
                 .file = listed.path,
                 .pss = parsed->pss};
}

std::optional<StoredKey> KeyReader::Assemble(std::vector<absl::Status>& errors) const {
  errors = conflicts_;
  StoredKey key = {.name = name_, .policy = Policy::Default(Purpose::kSign)};
  fs::path policy_file;
  for (const auto& [path, file] : files_) {
    if (!file.listed) continue;
    if (!file.status.ok()) {
      errors.push_back(FileFault(path, file.status.message()));
    } else if (file.policy) {
      key.policy = *file.policy;
      policy_file = path;
    } else {
      key.versions.push_back(file.stored);
    }
  }
  if (errors.empty() && !passphrase_status_.ok()) errors.push_back(passphrase_status_);
  if (!errors.empty() || (key.versions.empty() && policy_file.empty())) return std::nullopt;

  if (policy_file.empty()) policy_file = key.versions[0].file.parent_path() / PolicyFileName(name_);
  std::ranges::sort(key.versions, {}, &StoredVersion::version);
  absl::Status status = ChoosePrimary(policy_file, key);
  for (StoredVersion& version : key.versions) {
    version.enabled = !key.policy.Disables(version.version);
    status.Update(CheckUsable(version, key.policy));
  }
  if (status.ok()) return key;
  errors.push_back(status);
  return std::nullopt;
}

bool KeyReader::IsGone(const StoredVersion& version, uint64_t round) const {
  return std::ranges::none_of(files_, [&](const auto& entry) {
    const auto& [path, file] = entry;
    if (path == version.file.native()) return !file.gone || file.changed_in > round;
    return file.version == version.version && file.stored.key == version.key;  // Renamed.
  });
}

std::optional<StoredKey> KeyReader::Revoke(StoredKey serving, uint64_t round) const {
  std::erase_if(serving.versions,
                [&](const StoredVersion& version) { return IsGone(version, round); });
  if (serving.versions.empty()) return std::nullopt;

  std::optional<uint32_t> successor;
  for (const auto& [path, file] : files_) {
    if (!file.policy || file.changed_in > round) continue;
    successor = file.policy->primary;
    for (StoredVersion& version : serving.versions) {
      if (file.policy->Disables(version.version)) version.enabled = false;
    }
  }
  // Otherwise a bad sibling would turn a rotation into an outage.
  const auto serves = [&](uint32_t number) {
    const StoredVersion* version = serving.FindVersion(number);
    return version != nullptr && version->enabled;
  };
  if (successor && serves(*successor) && !serves(serving.primary)) serving.primary = *successor;
  return serving;
}

}  // namespace stampede
