#pragma once

#include <filesystem>
#include <memory>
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
  KeyReload Reload(Duration patience = kUntilLoaded) { return Publish(reloader_.Reload(patience)); }
  KeyReload Poll() { return Publish(reloader_.Poll()); }

 private:
  KeyReload Publish(KeyReload reload);

  KeyReloader reloader_;
  Reaper<const KeySet> reaper_;
  Published<KeySet> current_;
};

}  // namespace stampede
