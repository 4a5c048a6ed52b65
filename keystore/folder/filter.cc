#include "keystore/folder/filter.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/quoted.h"

namespace stampede {
namespace {

constexpr int kLookMilliseconds = 10;
constexpr off_t kMaxComplaintBytes = 1 << 20;  // Further writes to standard error fail.

// In a process group of its own, with no other descriptor and every signal's default. Gives errno.
int Spawn(std::vector<std::string>& words, const std::array<int, 3>& streams, pid_t& child) {
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int i = 0; i < std::ssize(streams); ++i)
    posix_spawn_file_actions_adddup2(&actions, streams[i], i);
  posix_spawn_file_actions_addclosefrom_np(&actions, streams.size());
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
  const int error =
      posix_spawnp(&child, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

std::string LastLine(int file) {
  std::string tail(kMaxComplaintBytes, '\0');
  tail.resize(std::max<ssize_t>(0, pread(file, tail.data(), tail.size(), 0)));
  tail.resize(tail.find_last_not_of('\0') + 1);
  absl::StripTrailingAsciiWhitespace(&tail);
  return tail.substr(tail.rfind('\n') + 1);
}

}  // namespace

absl::StatusOr<SecretBytes> RunFilter(std::vector<std::string> words, ByteView input,
                                      Duration time_limit, size_t max_output_bytes,
                                      const std::stop_token& stop) {
  // Files in memory never block, as pipes would. The secret comes by a pipe, which cannot be
  // swapped.
  const int given = memfd_create("input", MFD_CLOEXEC),
            complaints = memfd_create("errors", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  std::array<int, 2> printed = {-1, -1};
  const absl::Cleanup closer = [&] {
    for (const int descriptor : {given, complaints, printed[0], printed[1]}) close(descriptor);
  };
  if (ftruncate(complaints, kMaxComplaintBytes) != 0 ||
      fcntl(complaints, F_ADD_SEALS, F_SEAL_GROW) != 0 ||
      pwrite(given, input.data(), input.size(), 0) != std::ssize(input) ||
      pipe2(printed.data(), O_CLOEXEC) != 0 || fcntl(printed[0], F_SETFL, O_NONBLOCK) != 0) {
    return absl::ErrnoToStatus(errno, "cannot be given its input");
  }
  pid_t child = 0;
  if (const int error = Spawn(words, {given, printed[1], complaints}, child); error != 0) {
    return absl::ErrnoToStatus(error, absl::StrCat("cannot start ", Quoted(words[0])));
  }

  const Time end = Clock().Now() + time_limit;
  SecretBytes output(max_output_bytes + 1);
  size_t size = 0;
  siginfo_t ending = {};
  while (ending.si_pid == 0 && size < output.size() && Clock().Now() < end &&
         !stop.stop_requested()) {
    pollfd ready = {.fd = printed[0], .events = POLLIN};
    poll(&ready, 1, kLookMilliseconds);
    waitid(P_PID, child, &ending, WEXITED | WNOHANG | WNOWAIT);
    size += std::max<ssize_t>(0, read(printed[0], &output[size], output.size() - size));
  }
  if (ending.si_pid == 0) kill(-child, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));

  if (size > max_output_bytes)
    return absl::UnavailableError(absl::StrCat("printed over ", max_output_bytes, " bytes"));
  if (ending.si_pid == 0) {
    return absl::UnavailableError(
        absl::StrCat("took over ", time_limit / std::chrono::seconds(1), " s, and was killed"));
  }
  if (ending.si_code != CLD_EXITED || ending.si_status != 0) {
    return absl::UnavailableError(
        absl::StrCat(ending.si_code == CLD_EXITED ? "exited with " : "ended by signal ",
                     ending.si_status, ", saying ", Quoted(LastLine(complaints))));
  }
  output.resize(size);
  return output;
}

}  // namespace stampede
