#include "client/cli/draft_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "base/write_all.h"

namespace stampede {
namespace {

namespace fs = std::filesystem;

// The dot hides a draft from a server that reads the folder meanwhile.
constexpr std::string_view kHiddenStart = ".stampede-", kHiddenEnding = ".draft";
constexpr char kOpenFiles[] = "/proc/self/fd/";  // The only way to name a file that has no name.

std::string HiddenName(const fs::path& beside, std::string_view middle) {
  return beside.parent_path() / absl::StrCat(kHiddenStart, middle, kHiddenEnding);
}

}  // namespace

DraftFile::~DraftFile() {
  if (file_ >= 0) close(file_);
  if (!hidden_name_.empty()) unlink(hidden_name_.c_str());
}

void DraftFile::RemoveAbandoned(const fs::path& folder) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.starts_with(kHiddenStart) && name.ends_with(kHiddenEnding))
      unlink(entry->path().c_str());
  }
}

absl::Status DraftFile::Write(std::string_view content) {
  std::error_code error;
  target_ = fs::weakly_canonical(fs::absolute(path_, error), error);
  if (error) target_ = path_;
  if (access(kOpenFiles, F_OK) == 0) {
    file_ = open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
  }
  if (file_ < 0) {
    std::string name = HiddenName(target_, "XXXXXX");
    file_ = mkostemps(name.data(), kHiddenEnding.size(), O_CLOEXEC);
    if (file_ < 0) return Failure();
    hidden_name_ = name;
  }
  return WriteAll(file_, content) && fsync(file_) == 0 ? absl::OkStatus() : Failure();
}

absl::Status DraftFile::Publish() {
  // Unlike rename, link never replaces what is there. Journals commit the new name with the file's
  // link count.
  return LinkAs(path_) && fsync(file_) == 0 ? absl::OkStatus() : Failure();
}

absl::Status DraftFile::Replace() {
  struct stat old = {};
  if (stat(target_.c_str(), &old) != 0 || fchown(file_, old.st_uid, old.st_gid) != 0 ||
      fchmod(file_, old.st_mode) != 0) {
    return Failure();
  }
  if (hidden_name_.empty()) {
    const std::string name = HiddenName(target_, absl::StrCat(getpid()));
    if (!LinkAs(name)) return Failure();
    hidden_name_ = name;
  }
  const bool replaced = rename(hidden_name_.c_str(), target_.c_str()) == 0 && fsync(file_) == 0;
  return replaced ? absl::OkStatus() : Failure();
}

bool DraftFile::LinkAs(const fs::path& name) const {
  const std::string source = hidden_name_.empty() ? absl::StrCat(kOpenFiles, file_) : hidden_name_;
  return linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

absl::Status DraftFile::Failure() const {
  const int error = errno;
  return absl::ErrnoToStatus(error, absl::StrCat("cannot write ", path_.native()));
}

}  // namespace stampede
