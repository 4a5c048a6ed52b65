#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "base/secret_bytes.h"

namespace stampede {

// Notices when a small file changes, and keeps half of one from being read. Holds no copy of it.
// Half a file can be valid, so act on one only after a later call of Changed has said false.
// Thread-compatible.
class FileWatch {
 public:
  FileWatch() = default;
  explicit FileWatch(size_t max_size) : max_size_(max_size) {}

  // Whether the contents, the reason that ReadSmallFile refuses them, or whether a writer has the
  // file open, differ from the last call's. True the first time. Follows symbolic links. Reads only
  // if the file is another, has been touched, or was written too lately for its times to tell.
  bool Changed(const std::filesystem::path& file);

  // Equal for equal contents, and for equal refusals. Derived from secrets, so not for logs.
  const std::string& fingerprint() const { return fingerprint_; }

  // The contents that the last Changed saw. UNAVAILABLE if a writer had the file open then, and
  // ABORTED if it has moved on since. As with ReadSmallFile, the message does not name the file.
  absl::StatusOr<SecretBytes> Read(const std::filesystem::path& file) const;
  // The same whatever writers there are, for contents of which a half can do no harm.
  absl::StatusOr<SecretBytes> ReadEvenIfOpen(const std::filesystem::path& file) const;

 private:
  using Stamp = std::array<int64_t, 5>;

  size_t max_size_ = kMaxFileSize;
  std::optional<Stamp> stamp_;  // Unset if it cannot vouch for the contents.
  std::string fingerprint_;
  bool has_writer_ = false;
};

}  // namespace stampede
