#include "keystore/folder/followed_key.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "keystore/file_name.h"

namespace stampede {
namespace {

// Whether a version that the load took for admitted has been revoked since.
bool LacksAdmission(const KeyLoad& load, const std::optional<StoredKey>& serving) {
  return load.draft.key && std::ranges::any_of(load.draft.key->versions, [&](const auto& version) {
           return version.runs_on_engines() && IsAdmitted(version, load.seen.serving) &&
                  !IsAdmitted(version, serving);
         });
}

absl::Status PolicyIsGone(const StoredKey& key) {
  return FileFault(key.versions[0].file.parent_path() / PolicyFileName(key.name),
                   "the policy is gone, and its last terms stay in force; restore it, or for the "
                   "defaults write `purpose: sign` in it");
}

}  // namespace

bool FollowedKey::Look(uint64_t round) {
  if (!files_.stale) watch_.Look(files_.files, serving_.has_value(), round);
  return watch_.changed_in() == round;
}

void FollowedKey::StartLoad(Loader& loader, uint64_t round, bool retry) {
  const bool retries = retry && !errors_.empty() && (load_ == nullptr || load_->done);
  if (files_.stale || (loaded_in_ >= watch_.changed_in() && !retries)) return;
  load_ = std::make_shared<KeyLoad>(SeenKey{name_, watch_.Files(), files_.conflicts, serving_},
                                    reader_);
  loaded_in_ = round;
  loader.Start(load_);
}

// Deleting a serving version spoils no draft, so a rotation that ends that way never leaves the key
// without a primary.
bool FollowedKey::HasDraft(uint64_t settled) const {
  return load_ != nullptr && load_->done && !files_.stale && loaded_in_ <= settled &&
         watch_.written_in() <= loaded_in_;
}

bool FollowedKey::IsDue(uint64_t settled) const {
  return HasDraft(settled) || (serving_ && !files_.stale && revoked_in_ < watch_.changed_in());
}

void FollowedKey::Apply(uint64_t settled, Claim claim, std::vector<Admission>& admissions) {
  if (HasDraft(settled)) Judge(*std::exchange(load_, nullptr), claim, admissions);
  revoked_in_ = settled;
  if (!serving_) return;
  std::erase_if(serving_->versions, [&](const StoredVersion& version) {
    return watch_.IsGone(version.version, settled);
  });
  Revoke(watch_.RevocationsSince(settled));
  if (!serving_->versions.empty()) return;
  serving_.reset();
  has_had_policy_ = false;
}

void FollowedKey::Judge(KeyLoad& load, Claim claim, std::vector<Admission>& admissions) {
  Draft& draft = load.draft;
  // The start has no later round in which to tell of an interruption.
  const bool is_start = loaded_in_ == 1;
  if (draft.interrupted || LacksAdmission(load, serving_)) {
    loaded_in_ = 0;
    if (!is_start) return;
  }
  watch_.FollowPassphrase(std::move(draft.passphrase_file));
  errors_ = std::move(draft.errors);
  warnings_ = std::move(draft.warnings);
  const bool is_idle = !draft.key && errors_.empty() && draft.revocations.disabled.empty();
  idle_policy_ = is_idle ? draft.policy_file : "";

  if (has_had_policy_ && serving_ && draft.policy_file.empty() && (draft.key || !errors_.empty())) {
    errors_ = {PolicyIsGone(*serving_)};  // Other faults would be of the defaults.
  } else if (draft.key) {
    if (const absl::Status status = claim(*draft.key); !status.ok()) errors_.push_back(status);
  }
  if (draft.key && errors_.empty()) {
    serving_ = std::move(draft.key);
    has_had_policy_ = !draft.policy_file.empty();
    watch_.NoteServing(load.seen.files);
    admissions.insert(admissions.end(), load.admissions.begin(), load.admissions.end());
  } else if (serving_) {
    Revoke(draft.revocations);
  }
}

void FollowedKey::Revoke(const Revocations& revocations) {
  has_had_policy_ |=
      !revocations.disabled.empty() || !revocations.retired.empty() || revocations.audits_each;
  serving_->policy.audits_each |= revocations.audits_each;
  for (StoredVersion& version : serving_->versions) {
    if (absl::c_binary_search(revocations.disabled, version.version)) version.enabled = false;
    if (serving_->policy.purpose == Purpose::kSign &&
        absl::c_binary_search(revocations.retired, version.version)) {
      version.Retire();
    }
  }
  // Otherwise a bad sibling would turn a rotation into an outage.
  const auto serves = [&](uint32_t number) {
    const StoredVersion* version = serving_->FindVersion(number);
    return version != nullptr && version->runs_on_engines();
  };
  if (revocations.primary && serves(*revocations.primary) && !serves(serving_->primary)) {
    serving_->primary = *revocations.primary;
  }
}

bool FollowedKey::IsOver() const {
  return files_.files.empty() && !serving_ && load_ == nullptr && loaded_in_ >= watch_.changed_in();
}

}  // namespace stampede
