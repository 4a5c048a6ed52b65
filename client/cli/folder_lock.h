#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "client/cli/draft_file.h"

namespace stampede {

// Runs take turns, so each sees the last one's change. Where the file system has no such lock, a
// draft still overwrites no key.
inline absl::Status WithFolderLocked(const std::filesystem::path& folder,
                                     absl::FunctionRef<absl::Status()> change) {
  const int lock = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (lock < 0) return absl::ErrnoToStatus(errno, absl::StrCat("cannot read ", folder.native()));
  const absl::Cleanup unlocker = [lock] { close(lock); };
  if (flock(lock, LOCK_EX) == 0) DraftFile::RemoveAbandoned(folder);
  return change();
}

}  // namespace stampede
