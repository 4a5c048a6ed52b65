#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/file_watch.h"
#include "base/secret_bytes.h"
#include "keystore/folder/scan.h"
#include "keystore/policy.h"
#include "keystore/snapshot.h"

namespace stampede {

// The passphrase that `policy`, which lies in `policy_file`, names. The error names the policy.
absl::StatusOr<std::optional<SecretBytes>> ReadPassphrase(const Policy& policy,
                                                          const std::filesystem::path& policy_file);

// What one key's files say. Parses each again only when its contents or its passphrase change.
// Time is counted in the caller's rounds, from 1. Thread-compatible.
class KeyReader {
 public:
  explicit KeyReader(std::string name) : name_(std::move(name)) {}

  // Looks at the files. A version that `serving`, which may be null, has already keeps its pointer.
  void Refresh(const KeyFiles& listed, const StoredKey* serving, uint64_t round);

  // The last round in which anything was new, different or gone.
  uint64_t changed_in() const { return changed_in_; }

  // The key, if its files are sound and agree. Each error names a file.
  std::optional<StoredKey> Assemble(std::vector<absl::Status>& errors) const;

  // `serving` after the revocations in those files that have stood since `round`, however bad the
  // others are. Nothing if no version is left.
  std::optional<StoredKey> Revoke(StoredKey serving, uint64_t round) const;

 private:
  struct File {
    uint32_t version = 0;  // 0 for a policy.
    FileWatch watch;
    uint64_t changed_in = 0;
    bool listed = true;
    bool gone = false;  // Not listed, or a link to nothing.
    bool parsed = false;
    absl::Status status;  // Of the reading and parsing. If it is OK, one of the next two is set.
    std::optional<Policy> policy;
    StoredVersion stored;
  };

  void Watch(const KeyFiles& listed, uint64_t round);
  static void ReadPolicy(const ListedFile& listed, File& file);
  static void ReadKey(const ListedFile& listed, const std::optional<SecretBytes>& passphrase,
                      const StoredKey* serving, File& file);
  // For when a bad policy hides the passphrase, so that a file that was only renamed is known
  // again.
  void ReadPlainKeys(const KeyFiles& listed, const StoredKey* serving);
  bool IsGone(const StoredVersion& version, uint64_t round) const;

  std::string name_;
  std::map<std::string, File> files_;  // By path. One that is not listed stays for a round.
  std::vector<absl::Status> conflicts_;
  FileWatch passphrase_watch_;
  absl::Status passphrase_status_;
  uint64_t changed_in_ = 0;
};

}  // namespace stampede
