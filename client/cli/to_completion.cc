#include "client/cli/to_completion.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "base/write_all.h"

namespace stampede {

absl::Status RunToCompletion(absl::FunctionRef<absl::Status()> task) {
  std::array<int, 2> ends = {};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "cannot open a pipe");
  const absl::Cleanup closer = [&] { close(ends[0]); };
  const pid_t child = fork();
  if (child == 0) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    setsid();
    // A line, which is empty for success, and so short that it arrives in one piece.
    WriteAll(ends[1], std::string(task().message().substr(0, PIPE_BUF - 1)) + "\n");
    _exit(0);
  }
  const int error = errno;
  close(ends[1]);
  if (child < 0) return absl::ErrnoToStatus(error, "cannot start a process");

  std::string message(PIPE_BUF, '\0');
  const ssize_t size = TEMP_FAILURE_RETRY(read(ends[0], message.data(), message.size()));
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  if (size <= 0) return absl::AbortedError("the process that writes the files was killed");
  return size == 1 ? absl::OkStatus() : absl::UnknownError(message.substr(0, size - 1));
}

}  // namespace stampede
