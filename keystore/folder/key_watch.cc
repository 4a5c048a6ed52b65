#include "keystore/folder/key_watch.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "absl/algorithm/container.h"
#include "keystore/formats/policy_file.h"

namespace stampede {
namespace {

// A few milliseconds' parsing. A longer policy's revocations come with its draft.
constexpr size_t kMaxQuickPolicySize = 32 << 10;

// A half of a policy can disable nothing for good, so a writer is no reason to wait.
Revocations ReadRevocations(const SeenFile& policy) {
  const absl::StatusOr<SecretBytes> contents = policy.watch.ReadEvenIfOpen(policy.source);
  if (!contents.ok() || contents->size() > kMaxQuickPolicySize) return {};
  return ParseRevocations(AsText(*contents));
}

}  // namespace

void KeyWatch::Look(std::span<const ListedFile> listed, bool serving, uint64_t round) {
  std::erase_if(files_, [&](const auto& entry) {
    return !entry.second.listed && entry.second.changed_in + 1 < round;
  });
  for (auto& [path, file] : files_) file.listed = false;
  for (const ListedFile& entry : listed) {
    File& file = files_[entry.path.native()];
    if (file.source.native() != entry.source.native()) static_cast<ListedFile&>(file) = entry;
    file.listed = true;
    if (file.watch.Changed(file.source)) NoteChange(file, serving, round);
  }
  for (auto& [path, file] : files_) {
    if (file.listed || file.watch.fingerprint().empty()) continue;
    if (!std::exchange(file.gone, true)) file.changed_in = round;
    file.watch = {};
    file.revocations = {};
    changed_in_ = round;
    if (!file.IsRetired()) written_in_ = round;
  }
  if (passphrase_ && passphrase_->watch.Changed(passphrase_->source)) {
    changed_in_ = written_in_ = round;
  }
}

void KeyWatch::NoteChange(File& file, bool serving, uint64_t round) {
  if (file.changed_in != round) file.earlier_revocations = file.revocations;
  file.revocations = serving && file.is_policy() ? ReadRevocations(file) : Revocations();
  std::error_code error;
  file.gone = !std::filesystem::exists(file.source, error) && !error;
  file.serves |= std::ranges::any_of(files_, [&](const auto& entry) {
    const File& original = entry.second;
    return original.serves && original.version == file.version &&
           original.watch.fingerprint() == file.watch.fingerprint();
  });
  file.changed_in = changed_in_ = round;
  if (!file.IsRetired()) written_in_ = round;
}

std::vector<SeenFile> KeyWatch::Files() const {
  std::vector<SeenFile> seen;
  for (const auto& [path, file] : files_) {
    if (file.listed) seen.push_back(static_cast<const SeenFile&>(file));
  }
  return seen;
}

void KeyWatch::NoteServing(std::span<const SeenFile> files) {
  for (auto& [path, file] : files_) file.serves = false;
  for (const SeenFile& seen : files) {
    const auto found = files_.find(seen.path.native());
    if (found != files_.end()) found->second.serves = true;
  }
}

Revocations KeyWatch::RevocationsSince(uint64_t round) const {
  Revocations all;
  for (const auto& [path, file] : files_) {
    const bool settled = file.changed_in <= round;
    for (const auto list : {&Revocations::disabled, &Revocations::retired}) {
      for (const uint32_t version : file.revocations.*list) {
        if (settled || absl::c_binary_search(file.earlier_revocations.*list, version)) {
          (all.*list).push_back(version);
        }
      }
    }
    all.audits_each |=
        file.revocations.audits_each && (settled || file.earlier_revocations.audits_each);
    if (file.revocations.primary &&
        (settled || file.revocations.primary == file.earlier_revocations.primary)) {
      all.primary = file.revocations.primary;
    }
  }
  std::ranges::sort(all.disabled);
  std::ranges::sort(all.retired);
  return all;
}

bool KeyWatch::IsGone(uint32_t version, uint64_t round) const {
  return std::ranges::none_of(files_, [&](const auto& entry) {
    const File& file = entry.second;
    return file.serves && file.version == version && (!file.gone || file.changed_in > round);
  });
}

}  // namespace stampede
