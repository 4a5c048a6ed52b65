#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "base/published.h"
#include "base/reaper.h"
#include "batching/engine_set.h"
#include "keystore/folder/reloader.h"
#include "server/core/key_set.h"

namespace stampede {

// The key folders as they are being served. A version is loaded into the engines and tried once,
// when it becomes enabled, and keeps its handle across reloads. A handle that has been dropped is
// wiped when the last call that could use it ends, on a thread that no call waits for.
class LiveKeys {
 public:
  // Reads nothing yet. `engines` outlive it, and it outlives every set that it gives out.
  LiveKeys(std::vector<std::filesystem::path> folders, const EngineSet& engines);

  // Null before the first reload. A call reads it once, so a reload never changes a call's view.
  // Thread-safe.
  std::shared_ptr<const KeySet> current() const { return current_.Get(); }
  const Published<KeySet>& published() const { return current_; }

  // As KeyReloader's. One thread at a time.
  KeyReload Reload() { return Publish(reloader_.Reload()); }
  KeyReload Poll() { return Publish(reloader_.Poll()); }

 private:
  std::vector<absl::Status> Admit(std::span<const StoredVersion> versions);
  KeyReload Publish(KeyReload reload);

  const EngineSet& engines_;
  KeyReloader reloader_;
  KeyHandles admitted_;  // Empty between reloads.
  Reaper<const KeySet> reaper_;
  Published<KeySet> current_;
};

}  // namespace stampede
