#include "keystore/folder/loader.h"

#include <chrono>
#include <utility>

#include "absl/log/check.h"
#include "base/file.h"

namespace stampede {
namespace {

// An engine tries many keys at once more cheaply, but a rotation may be waiting for its turn.
constexpr size_t kMaxBatchKeys = 256;
constexpr std::chrono::milliseconds kMaxBatchReadingTime(100);

}  // namespace

bool IsAdmitted(const StoredVersion& version, const std::optional<StoredKey>& serving) {
  const StoredVersion* old = serving ? serving->FindVersion(version.version) : nullptr;
  return old != nullptr && old->enabled && old->key == version.key;
}

void Loader::Start(const std::shared_ptr<KeyLoad>& load) {
  const std::lock_guard lock(mutex_);
  queue_.insert(load->seen.serving ? queue_.begin() : queue_.end(), load);
  changed_.notify_all();
}

void Loader::Await(Duration patience) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [this] { return queue_.empty() && !busy_; });
}

void Loader::Work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return !queue_.empty(); }) && !stop.stop_requested()) {
    busy_ = true;
    lock.unlock();
    LoadBatch(stop);
    lock.lock();
    busy_ = false;
    changed_.notify_all();
  }
}

std::shared_ptr<KeyLoad> Loader::TakeNext() {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<KeyLoad> load;
  for (; load == nullptr && !queue_.empty(); queue_.pop_front()) load = queue_.front().lock();
  return load;
}

void Loader::LoadBatch(const std::stop_token& stop) {
  std::vector<std::shared_ptr<KeyLoad>> batch;
  const Time end = Clock().Now() + kMaxBatchReadingTime;
  while (const std::shared_ptr<KeyLoad> load = TakeNext()) {
    load->draft = load->reader->Read(load->seen, stop);
    load->draft.passphrase.reset();
    if (stop.stop_requested()) return;
    batch.push_back(load);
    if (batch.size() == kMaxBatchKeys || Clock().Now() > end) break;
  }
  if (admit_) AdmitNewVersions(batch);
  for (const std::shared_ptr<KeyLoad>& load : batch) load->done = true;
}

void Loader::AdmitNewVersions(std::span<const std::shared_ptr<KeyLoad>> batch) const {
  std::vector<StoredVersion> versions;
  std::vector<KeyLoad*> owners;
  for (const std::shared_ptr<KeyLoad>& load : batch) {
    if (!load->draft.key) continue;
    for (const StoredVersion& version : load->draft.key->versions) {
      if (!version.runs_on_engines() || IsAdmitted(version, load->seen.serving)) continue;
      versions.push_back(version);
      owners.push_back(load.get());
    }
  }
  if (versions.empty()) return;

  const std::vector<absl::StatusOr<Admission>> verdicts = admit_(versions);
  CHECK_EQ(verdicts.size(), versions.size());
  for (size_t i = 0; i < versions.size(); ++i) {
    if (verdicts[i].ok()) {
      owners[i]->admissions.push_back(*verdicts[i]);
    } else {
      owners[i]->draft.errors.push_back(
          FileFault(versions[i].file, verdicts[i].status().message()));
      owners[i]->draft.key.reset();
    }
  }
}

}  // namespace stampede
