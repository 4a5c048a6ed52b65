#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "base/clock.h"
#include "keystore/folder/key_reader.h"
#include "keystore/snapshot.h"

namespace stampede {

// Whatever keeps a version ready to serve.
using Admission = std::shared_ptr<const void>;
// Makes versions ready to serve, and returns a verdict for each, in order. A message need not name
// the file.
using Admit =
    std::function<std::vector<absl::StatusOr<Admission>>(std::span<const StoredVersion> versions)>;

// Whether `serving` has this very key enabled as this version, so that it needs no admission.
bool IsAdmitted(const StoredVersion& version, const std::optional<StoredKey>& serving);

// The slow part of a change to one key.
struct KeyLoad {
  const SeenKey seen;
  const std::shared_ptr<KeyReader> reader;

  std::atomic<bool> done = false;  // Until then, the rest is the loader's.
  Draft draft;
  std::vector<Admission> admissions;  // Of the draft's enabled versions that `seen` has not.
};

// Parses and admits keys on a thread of its own, so that no revocation waits for them. Keys that
// are serving go first. Destruction waits for one file or one batch of admissions. Thread-safe.
class Loader {
 public:
  // A null `admit` admits everything.
  explicit Loader(Admit admit) : admit_(std::move(admit)) {}

  // A load that its owner drops before its turn is skipped.
  void Start(const std::shared_ptr<KeyLoad>& load);
  // Until all loads are done, or for `patience`.
  void Await(Duration patience);

 private:
  void Work(const std::stop_token& stop);
  std::shared_ptr<KeyLoad> TakeNext();
  void LoadBatch(const std::stop_token& stop);
  void AdmitNewVersions(std::span<const std::shared_ptr<KeyLoad>> batch) const;

  const Admit admit_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::weak_ptr<KeyLoad>> queue_;
  bool busy_ = false;
  std::jthread thread_{[this](const std::stop_token& stop) { Work(stop); }};  // Last, to end first.
};

}  // namespace stampede
