#include "server/core/live_keys.h"

#include <utility>

#include "base/parallel.h"
#include "server/core/known_answers.h"

namespace stampede {

LiveKeys::LiveKeys(std::vector<std::filesystem::path> folders, const EngineSet& engines)
    : engines_(engines),
      reloader_(std::move(folders),
                [this](std::span<const StoredVersion> versions) { return Admit(versions); }) {}

std::vector<absl::Status> LiveKeys::Admit(std::span<const StoredVersion> versions) {
  std::vector<Candidate> candidates(versions.size());
  const int cores = engines_[EngineSet::kCpuIndex].info().concurrency;
  InParallel(versions.size(), cores,
             [&](size_t i) { candidates[i] = KeyHandle::Load(versions[i].key, engines_); });
  SelfTest(engines_, candidates);

  std::vector<absl::Status> statuses;
  statuses.reserve(candidates.size());
  for (const Candidate& candidate : candidates) {
    statuses.push_back(candidate.status());
    if (candidate.ok()) admitted_[&(*candidate)->key()] = *candidate;
  }
  return statuses;
}

KeyReload LiveKeys::Publish(KeyReload reload) {
  const std::shared_ptr<const KeySet> last = current();
  if (last == nullptr || &last->snapshot() != reload.snapshot.get()) {
    if (last != nullptr) last->ShareHandles(admitted_);
    current_.Set(reaper_.Share(std::make_unique<const KeySet>(reload.snapshot, admitted_)));
  }
  admitted_.clear();
  return reload;
}

}  // namespace stampede
