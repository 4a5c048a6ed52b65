#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "keystore/folder/key_watch.h"
#include "keystore/folder/loader.h"
#include "keystore/folder/scan.h"
#include "keystore/snapshot.h"

namespace stampede {

// One key, from its files to what serves. A change starts to load as soon as it is seen, and
// applies once it has both loaded and settled. Revocations apply once they have settled. Nothing
// here waits. Time is counted in the caller's rounds, and what was last changed no later than the
// round `settled` has settled. Thread-compatible.
class FollowedKey {
 public:
  using Claim = absl::FunctionRef<absl::Status(StoredKey& key)>;

  explicit FollowedKey(std::string name) : name_(std::move(name)) {}

  void SetFiles(KeyFiles files) { files_ = std::move(files); }
  // Whether anything changed in this round.
  bool Look(uint64_t round);
  // Starts to load any change, and with `retry` a key in error.
  void StartLoad(Loader& loader, uint64_t round, bool retry);

  // Whether Apply could do anything.
  bool IsDue(uint64_t settled) const;
  // `claim` may refuse a new state. Appends what its new versions need to `admissions`.
  void Apply(uint64_t settled, Claim claim, std::vector<Admission>& admissions);

  const std::optional<StoredKey>& serving() const { return serving_; }
  // Of the last load that was judged.
  const std::vector<absl::Status>& errors() const { return errors_; }
  const std::vector<absl::Status>& warnings() const { return warnings_; }
  // A policy that has no version, and disables none. Empty otherwise.
  const std::filesystem::path& idle_policy() const { return idle_policy_; }
  bool serves_without_policy() const { return serving_ && !has_had_policy_; }
  // Nothing is left of it.
  bool IsOver() const;

 private:
  bool HasDraft(uint64_t settled) const;
  void Judge(KeyLoad& load, Claim claim, std::vector<Admission>& admissions);
  void Revoke(const Revocations& revocations);

  std::string name_;
  KeyFiles files_;
  KeyWatch watch_;
  std::shared_ptr<KeyReader> reader_ = std::make_shared<KeyReader>();  // Only the loader uses it.
  std::shared_ptr<KeyLoad> load_;
  uint64_t loaded_in_ = 0;   // The round whose look the last load has. 0 to load again.
  uint64_t revoked_in_ = 0;  // Revocations have applied up to this round.

  std::optional<StoredKey> serving_;
  bool has_had_policy_ = false;  // One has shaped `serving_`.
  std::vector<absl::Status> errors_, warnings_;
  std::filesystem::path idle_policy_;
};

}  // namespace stampede
