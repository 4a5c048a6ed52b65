#include "server/core/live_keys.h"

#include <span>
#include <utility>

#include "base/parallel.h"
#include "server/core/known_answers.h"

namespace stampede {

namespace {

// Each admission is a KeyHandle.
std::vector<absl::StatusOr<Admission>> LoadAndTry(std::span<const StoredVersion> versions,
                                                  const EngineSet& engines) {
  std::vector<Candidate> candidates(versions.size());
  const int cores = engines[EngineSet::kCpuIndex].info().concurrency;
  InParallel(versions.size(), cores,
             [&](size_t i) { candidates[i] = KeyHandle::Load(versions[i].key, engines); });
  SelfTest(engines, candidates);
  return {candidates.begin(), candidates.end()};
}

}  // namespace

LiveKeys::LiveKeys(std::vector<std::filesystem::path> folders, const EngineSet& engines)
    : reloader_(std::move(folders), [&engines](std::span<const StoredVersion> versions) {
        return LoadAndTry(versions, engines);
      }) {}

KeyReload LiveKeys::Publish(KeyReload reload) {
  const std::vector<Admission> admissions = std::exchange(reload.admissions, {});
  const std::shared_ptr<const KeySet> last = current();
  if (last != nullptr && &last->snapshot() == reload.snapshot.get()) return reload;

  KeyHandles handles;
  for (const Admission& admission : admissions) {
    const auto handle = std::static_pointer_cast<const KeyHandle>(admission);
    handles[&handle->key()] = handle;
  }
  if (last != nullptr) last->ShareHandles(handles);
  current_.Set(reaper_.Share(std::make_unique<const KeySet>(reload.snapshot, handles)));
  return reload;
}

}  // namespace stampede
