#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/file_watch.h"
#include "keystore/folder/scan.h"
#include "keystore/policy.h"
#include "keystore/snapshot.h"

namespace stampede {

// A file as one look saw it.
struct SeenFile : ListedFile {
  FileWatch watch;
};

// When one key's files changed, and what they revoke. It parses no key and no long policy, so it is
// always quick. Time is counted in the caller's rounds, from 1. Thread-compatible.
class KeyWatch {
 public:
  // Only a key that is `serving` has anything to revoke.
  void Look(std::span<const ListedFile> listed, bool serving, uint64_t round);

  // The last round in which anything was new, different or gone.
  uint64_t changed_in() const { return changed_in_; }
  // The same, but not counting the deletion of a serving version.
  uint64_t written_in() const { return written_in_; }

  // At the last look.
  std::vector<SeenFile> Files() const;

  // The passphrase's file, as it was read, counts as one of the key's from now on.
  void FollowPassphrase(std::optional<SeenFile> file) { passphrase_ = std::move(file); }
  // The versions that serve now came from `files`.
  void NoteServing(std::span<const SeenFile> files);

  // What the policy files have revoked at every look since `round`.
  Revocations RevocationsSince(uint64_t round) const;
  // Whether the file that `version` came from has been gone since `round`, and not just renamed.
  bool IsGone(uint32_t version, uint64_t round) const;

 private:
  struct File : SeenFile {
    bool IsRetired() const { return gone && serves && !is_policy(); }

    uint64_t changed_in = 0;
    bool listed = true;
    bool gone = false;    // Not listed, or a link to nothing.
    bool serves = false;  // A serving version came from it, whatever it holds now.
    Revocations revocations;
    Revocations earlier_revocations;  // Before `changed_in`.
  };

  void NoteChange(File& file, bool serving, uint64_t round);

  std::map<std::string, File> files_;  // By path. One that is not listed stays for a round more.
  std::optional<SeenFile> passphrase_;
  uint64_t changed_in_ = 0, written_in_ = 0;
};

}  // namespace stampede
