#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "base/secret_bytes.h"

namespace stampede {

// Notices when a small file's contents change. Holds no copy of them. Thread-compatible.
class FileWatch {
 public:
  // Whether the contents, or the reason that ReadSmallFile refuses them, differ from the last
  // call's. True the first time. Follows symbolic links. Costs one stat, and a read only if the
  // file is another, has been touched, or was written too lately for its times to tell.
  bool Changed(const std::filesystem::path& file);

  // Equal for equal contents, and for equal refusals. Derived from secrets, so not for logs.
  const std::string& fingerprint() const { return fingerprint_; }

  // The contents that the last Changed saw. ABORTED if the file has moved on since. As with
  // ReadSmallFile, the message does not name the file.
  absl::StatusOr<SecretBytes> Read(const std::filesystem::path& file) const;

 private:
  using Stamp = std::array<int64_t, 5>;

  std::optional<Stamp> stamp_;  // Unset if it cannot vouch for the contents.
  std::string fingerprint_;
};

}  // namespace stampede
