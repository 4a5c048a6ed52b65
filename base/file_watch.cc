#include "base/file_watch.h"

#include <sys/stat.h>

#include <utility>

#include "absl/status/status.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "base/sha256.h"
#include "base/writers.h"

namespace stampede {
namespace {

// Two writes this close together can leave the same times, on a file system that gives `time`.
absl::Duration ClockTick(timespec time) {
  return time.tv_nsec == 0 ? absl::Seconds(2) : absl::Milliseconds(100);
}

std::string Fingerprint(const absl::StatusOr<SecretBytes>& contents) {
  if (!contents.ok()) return contents.status().ToString();
  return std::string(AsText(Sha256(*contents)));
}

int64_t Nanos(timespec time) { return absl::ToUnixNanos(absl::TimeFromTimespec(time)); }

}  // namespace

bool FileWatch::Changed(const std::filesystem::path& file) {
  CatchUpOnWriters();
  struct stat status = {};
  const bool exists = stat(file.c_str(), &status) == 0;
  const Stamp stamp = {static_cast<int64_t>(status.st_dev), static_cast<int64_t>(status.st_ino),
                       status.st_size, Nanos(status.st_mtim), Nanos(status.st_ctim)};
  if (stamp == stamp_) return false;

  const absl::Duration age = absl::Now() - absl::TimeFromTimespec(status.st_ctim);
  const absl::StatusOr<SecretBytes> contents = ReadSmallFile(file, max_size_);
  const bool had_writer = std::exchange(has_writer_, contents.ok() && HasWriter(file));
  const bool vouches =
      exists && contents.ok() && !has_writer_ && absl::AbsDuration(age) > ClockTick(status.st_ctim);
  stamp_ = vouches ? std::optional(stamp) : std::nullopt;
  const std::string before = std::exchange(fingerprint_, Fingerprint(contents));
  return before != fingerprint_ || had_writer != has_writer_;
}

absl::StatusOr<SecretBytes> FileWatch::Read(const std::filesystem::path& file) const {
  if (!has_writer_) return ReadEvenIfOpen(file);
  return absl::UnavailableError(
      "a program still has it open for writing; have that close it, or rename a copy over it");
}

absl::StatusOr<SecretBytes> FileWatch::ReadEvenIfOpen(const std::filesystem::path& file) const {
  absl::StatusOr<SecretBytes> contents = ReadSmallFile(file, max_size_);
  if (Fingerprint(contents) != fingerprint_) {
    return absl::AbortedError("it changed while being read; try again");
  }
  return contents;
}

}  // namespace stampede
