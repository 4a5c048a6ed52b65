#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "keystore/folder/changes.h"
#include "keystore/snapshot.h"

namespace stampede {

struct KeyReload {
  // Never null, and the same pointer as last time if nothing changed. A version keeps its very
  // `key` pointer for as long as its file holds that key.
  std::shared_ptr<const Snapshot> snapshot;
  std::vector<KeyChange> changes;  // From the last snapshot, or from none.
  // Each as "FILE: CAUSE", and only when it first appears. Quotes nothing from a key file.
  std::vector<absl::Status> errors;
  // Keys that are in error now. An unreadable folder or a misnamed file counts as one.
  size_t keys_in_error = 0;
};

// Follows the key folders, as docs/keys.md describes them. A key in error stays as it was, except
// that revocations apply. Logs each file that it ignores for its ending, once. Owns no thread.
// Thread-compatible.
class KeyReloader {
 public:
  // Makes versions ready to serve, and returns a status for each, in order; the message need not
  // name the file. Called at most once for each reload, with the enabled versions whose `key` was
  // not enabled in the last snapshot. An admitted version may still be missing from the next
  // snapshot, if a sibling is refused; then it is offered again before it serves.
  using Admit = std::function<std::vector<absl::Status>(std::span<const StoredVersion> versions)>;

  // Reads nothing yet. A null `admit` admits everything.
  KeyReloader(std::vector<std::filesystem::path> folders, Admit admit);
  ~KeyReloader();

  // Takes the files as they are now, and retries keys in error: for the start, where any error is
  // fatal, and for SIGHUP.
  KeyReload Reload();
  // For a timer, about once a second. Acts on a change once two calls in a row have seen it,
  // because a file cut short, or missing for a moment, can look like a deliberate one.
  KeyReload Poll();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace stampede
