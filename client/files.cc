#include "client/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/secret_bytes.h"
#include "base/write_all.h"
#include "rsa/public_key.h"

namespace stampede {
namespace {

constexpr size_t kPieceSize = size_t{256} << 10;
constexpr size_t kMaxPrintableSize = 1000;

absl::Status FileError(std::string_view verb, std::string_view name) {
  const int error = errno;
  return absl::ErrnoToStatus(error, absl::StrCat("cannot ", verb, " ", name));
}

// Returns false with errno set.
bool RestrictToOwner(int file) {
  struct stat status = {};
  return fstat(file, &status) == 0 && (!S_ISREG(status.st_mode) || fchmod(file, 0600) == 0);
}

}  // namespace

absl::Status ReadPieces(const std::string& path,
                        const std::function<absl::Status(std::string_view)>& consume) {
  const bool standard = path == kStandardStream;
  const std::string name = standard ? "standard input" : path;
  const int file = standard ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return FileError("read", name);
  const absl::Cleanup closer = [file] { close(file); };

  SecretVector<char> buffer(kPieceSize);
  while (true) {
    const ssize_t size = TEMP_FAILURE_RETRY(read(file, buffer.data(), buffer.size()));
    if (size < 0) return FileError("read", name);
    if (size == 0) return absl::OkStatus();
    if (absl::Status status = consume({buffer.data(), static_cast<size_t>(size)}); !status.ok()) {
      return status;
    }
  }
}

absl::StatusOr<std::string> ReadRsaBlock(const std::string& path, std::string_view what) {
  std::string block;
  absl::Status status = ReadPieces(path, [&](std::string_view piece) {
    block += piece;
    if (block.size() <= kMaxModulusSize) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat(what, " is over ", kMaxModulusSize, " bytes; it must be one raw RSA block"));
  });
  if (!status.ok()) return status;
  return block;
}

absl::Status Print(std::string_view text) {
  return WriteAll(STDOUT_FILENO, text) ? absl::OkStatus() : FileError("write", "standard output");
}

absl::Status WriteOutput(const std::string& path, std::string_view content, Readers readers) {
  if (path == kStandardStream) return Print(content);
  const bool secret = readers == Readers::kOwner;
  const int file =
      open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, secret ? 0600 : 0666);
  if (file < 0) return FileError("write", path);
  absl::Status status;
  if ((secret && !RestrictToOwner(file)) || !WriteAll(file, content)) {
    status = FileError("write", path);
  }
  if (close(file) != 0) status.Update(FileError("write", path));
  return status;
}

std::string Printable(std::string_view text) {
  std::string line(text.substr(0, kMaxPrintableSize));
  std::ranges::replace_if(line, absl::ascii_iscntrl, ' ');
  return line;
}

}  // namespace stampede
