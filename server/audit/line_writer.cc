#include "server/audit/line_writer.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"

namespace stampede {
namespace {

constexpr int kRetryMilliseconds = 100;
constexpr std::chrono::seconds kStall(1);

// As a process leaves a file when it ends on a full disk.
bool EndsWithinALine(int descriptor) {
  struct stat file = {};
  if (fstat(descriptor, &file) != 0 || !S_ISREG(file.st_mode) || file.st_size == 0) return false;
  const int reading =
      open(absl::StrCat("/proc/self/fd/", descriptor).c_str(), O_RDONLY | O_CLOEXEC);
  if (reading < 0) return false;
  char last = 0;
  const bool unfinished = pread(reading, &last, 1, file.st_size - 1) == 1 && last != '\n';
  close(reading);
  return unfinished;
}

// How many bytes were taken. If none, it has paused.
size_t WriteSome(int descriptor, std::string_view bytes) {
  const ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, bytes.data(), bytes.size()));
  if (written > 0) return written;
  // After any other error, the descriptor would be ready again at once.
  pollfd ready = {.fd = errno == EAGAIN ? descriptor : -1, .events = POLLOUT};
  poll(&ready, 1, kRetryMilliseconds);
  return 0;
}

}  // namespace

struct LineWriter::State {
  struct Line {
    std::string text;
    Time queued;
  };
  struct Waiter {
    uint64_t lines;  // How many must have been written.
    Time since;
    absl::AnyInvocable<void(bool) &&> done;
  };

  // Calls back the first waiters while they are `due`, each without the lock.
  template <class Due>
  void Answer(std::unique_lock<std::mutex>& lock, bool outcome, Due due) {
    while (!waiters.empty() && due(waiters.front())) {
      Waiter waiter = std::move(waiters.front());
      waiters.pop_front();
      lock.unlock();
      std::move(waiter.done)(outcome);
      lock.lock();
    }
  }

  void Run() {
    std::unique_lock lock(mutex);
    for (size_t done = 0;;) {  // Of the first line.
      changed.wait(lock, [this] { return closed || !lines.empty(); });
      if (closed) return;
      const std::string_view line = lines.front().text;
      lock.unlock();
      done += WriteSome(descriptor, line.substr(done));
      lock.lock();
      if (done < line.size()) continue;
      done = 0;
      backlog.bytes -= line.size();
      lines.pop_front();
      ++written;
      Answer(lock, true, [this](const Waiter& waiter) { return waiter.lines <= written; });
      if (!lines.empty()) continue;
      backlog.full = false;
      changed.notify_all();
    }
  }

  const int descriptor;
  const Options options;

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Line> lines;  // The first stays until it has been written.
  uint64_t written = 0;
  std::deque<Waiter> waiters;
  Backlog backlog;
  bool closed = false;
};

LineWriter::LineWriter(int descriptor, Options options)
    : state_(std::make_shared<State>(descriptor, options)) {
  if (EndsWithinALine(descriptor)) Write("");
  std::thread(&State::Run, state_).detach();
}

LineWriter::~LineWriter() {
  const std::lock_guard lock(state_->mutex);
  state_->closed = true;
  state_->changed.notify_all();
}

void LineWriter::Write(std::string_view line) {
  std::string text = absl::StrCat(line, "\n");
  const std::lock_guard lock(state_->mutex);
  state_->lines.push_back({std::move(text), Clock().Now()});
  state_->backlog.bytes += line.size() + 1;
  state_->changed.notify_all();
}

void LineWriter::AfterWritten(absl::AnyInvocable<void(bool) &&> done) {
  State& state = *state_;
  std::unique_lock lock(state.mutex);
  if (!state.lines.empty()) {
    return state.waiters.push_back(
        {state.written + state.lines.size(), Clock().Now(), std::move(done)});
  }
  lock.unlock();
  std::move(done)(true);
}

void LineWriter::GiveUpAfter(Duration patience) {
  const Time latest = Clock().Now() - patience;
  std::unique_lock lock(state_->mutex);
  state_->Answer(lock, false, [&](const State::Waiter& waiter) { return waiter.since <= latest; });
}

bool LineWriter::Flush() {
  std::unique_lock lock(state_->mutex);
  const Time end = Clock().Now() + state_->options.flush_timeout;
  for (size_t before = SIZE_MAX; state_->backlog.bytes < before && Clock().Now() < end;) {
    before = state_->backlog.bytes;
    const Time until = std::min(end, Clock().Now() + kStall);
    if (state_->changed.wait_until(lock, until, [this] { return state_->lines.empty(); })) break;
  }
  return state_->lines.empty();
}

LineWriter::Backlog LineWriter::backlog() {
  State& state = *state_;
  const std::lock_guard lock(state.mutex);
  if (!state.lines.empty()) {
    state.backlog.full |= state.backlog.bytes >= state.options.max_bytes ||
                          Clock().Now() - state.lines.front().queued >= state.options.max_delay;
  }
  return state.backlog;
}

}  // namespace stampede
