#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace stampede {

absl::StatusOr<SecretBytes> ReadSmallFile(const std::filesystem::path& file, size_t max_size) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = open(file.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
  if (descriptor < 0) {
    const int error = errno;
    std::error_code ignored;
    if (error == ENOENT && std::filesystem::is_symlink(file, ignored)) {
      return absl::NotFoundError("a symbolic link to nothing; repair or remove it");
    }
    return absl::ErrnoToStatus(error, "cannot open it");
  }
  const absl::Cleanup closer = [descriptor] { close(descriptor); };

  struct stat status = {};
  if (fstat(descriptor, &status) != 0) return absl::ErrnoToStatus(errno, "cannot read it");
  if (!S_ISREG(status.st_mode)) {
    return absl::InvalidArgumentError(
        absl::StrCat(S_ISDIR(status.st_mode) ? "a folder" : "a pipe or a device",
                     ", not a regular file; move it away"));
  }
  if (static_cast<size_t>(status.st_size) > max_size) {
    return absl::InvalidArgumentError(absl::StrCat(
        "its ", status.st_size, " bytes exceed the limit of ", max_size >> 20, " MiB"));
  }

  // Read directly, because a stream would leave a copy in a buffer that nobody wipes.
  SecretBytes contents(status.st_size);
  for (size_t done = 0; done < contents.size();) {
    const ssize_t count = read(descriptor, contents.data() + done, contents.size() - done);
    if (count == 0) return absl::AbortedError("it shrank while being read");
    if (count < 0 && errno != EINTR) return absl::ErrnoToStatus(errno, "cannot read it");
    if (count > 0) done += count;
  }
  return contents;
}

std::string Printable(const std::filesystem::path& file) {
  return absl::Utf8SafeCHexEscape(file.native());
}

absl::Status FileFault(const std::filesystem::path& file, std::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat(Printable(file), ": ", cause));
}

}  // namespace stampede
