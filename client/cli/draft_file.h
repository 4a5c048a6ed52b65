#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"

namespace stampede {

// A durable file that appears under its path whole or not at all. Until then it has no name, or,
// where the file system needs one, a hidden name that destruction removes. An error names the path.
class DraftFile {
 public:
  explicit DraftFile(std::filesystem::path path) : path_(std::move(path)) {}
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;
  ~DraftFile();

  // Removes the hidden drafts that a crash has left. No other may be in use.
  static void RemoveAbandoned(const std::filesystem::path& folder);

  // Once, before one of the next two.
  absl::Status Write(std::string_view content);
  // With mode 0600. ALREADY_EXISTS if anything, even a dangling symbolic link, has the path.
  absl::Status Publish();
  // Keeps the old file's mode, its owner and any symbolic link to it.
  absl::Status Replace();

 private:
  // Returns false with errno set.
  bool LinkAs(const std::filesystem::path& name) const;
  absl::Status Failure() const;

  const std::filesystem::path path_;
  std::filesystem::path target_;  // The same, past any symbolic link.
  std::string hidden_name_;
  int file_ = -1;
};

}  // namespace stampede
