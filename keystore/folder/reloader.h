#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "base/clock.h"
#include "keystore/folder/changes.h"
#include "keystore/folder/loader.h"
#include "keystore/snapshot.h"

namespace stampede {

// A patience that outlasts any load.
inline constexpr Duration kUntilLoaded = std::chrono::hours(24 * 365);

struct KeyReload {
  // Never null, and the same pointer as last time if nothing changed. A version keeps its very
  // `key` pointer for as long as its file holds that key.
  std::shared_ptr<const Snapshot> snapshot;
  // Of each enabled version whose `key` was not enabled in the last snapshot.
  std::vector<Admission> admissions;
  std::vector<KeyChange> changes;  // From the last snapshot, or from none.
  // Each as "FILE: CAUSE", and only when it first appears. Quotes nothing from a key file.
  std::vector<absl::Status> errors, warnings;
  // Keys that are in error now. An unreadable folder or a misnamed file counts as one.
  size_t keys_in_error = 0;
};

// Follows the key folders, as docs/keys.md describes them. A key in error stays as it was, except
// that revocations apply. Keys load on a thread of its own, and each call waits for that only as
// long as its `patience`: what is not done by then applies in a later call. Thread-compatible.
class KeyReloader {
 public:
  // Reads nothing yet. `admit` runs on the loading thread, and a null one admits everything. A
  // version that it admits may never serve, as when a sibling is refused.
  KeyReloader(std::vector<std::filesystem::path> folders, Admit admit);
  ~KeyReloader();

  // Takes the files as they are now, and retries keys in error: for the start, where any error is
  // fatal, and for SIGHUP.
  KeyReload Reload(Duration patience = kUntilLoaded);
  // For a timer, about once a second. Acts on a change once two calls in a row have seen it,
  // because a file cut short, or missing for a moment, can look like a deliberate one.
  KeyReload Poll(Duration patience = {});

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace stampede
