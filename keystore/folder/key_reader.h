#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/secret_bytes.h"
#include "keystore/folder/key_watch.h"
#include "keystore/formats/key_file.h"
#include "keystore/policy.h"
#include "keystore/snapshot.h"

namespace stampede {

// One key at one look.
struct SeenKey {
  std::string name;
  std::vector<SeenFile> files;
  std::vector<absl::Status> conflicts;
  std::optional<StoredKey> serving;            // A version that it has already keeps its pointer.
  std::optional<std::string> proposed_policy;  // In place of what the policy's file holds.
};

// One look, for a program that does not follow the folder.
SeenKey See(const std::string& name, const KeyFiles& listed);

// What those files say. Each error and warning names a file.
struct Draft {
  std::optional<StoredKey> key;  // Unset if there is an error, or no version.
  std::vector<absl::Status> errors, warnings;
  bool interrupted = false;  // A file had changed since the look.

  std::filesystem::path policy_file;  // Empty if there is none.
  std::optional<Policy> policy;       // Set if it is valid, or there is none.
  Revocations revocations;
  std::optional<SeenFile> passphrase_file;
  std::optional<SecretBytes> passphrase;
};

// Reads one key's files, which can take seconds. Parses a key again only when its contents or its
// passphrase change. Thread-compatible.
class KeyReader {
 public:
  // After a request to stop, the draft is of no use.
  Draft Read(const SeenKey& seen, const std::stop_token& stop = {});

 private:
  absl::StatusOr<KeyFile> ReadKey(const SeenFile& file, const SeenKey& seen, const Draft& draft);

  std::map<std::string, absl::StatusOr<KeyFile>> parsed_;  // By fingerprint.
  std::string passphrase_fingerprint_;
};

}  // namespace stampede
