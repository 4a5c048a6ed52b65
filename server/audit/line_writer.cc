#include "server/audit/line_writer.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/write_all.h"

namespace stampede {

struct LineWriter::State {
  void Run() {
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [this] { return closed || !lines.empty(); });
      if (closed) return;
      const std::string& line = lines.front();
      lock.unlock();
      const bool written = WriteAll(descriptor, line);
      lock.lock();
      if (!written && !closed) on_loss();
      bytes -= line.size();
      lines.pop_front();
      if (lines.empty()) changed.notify_all();
    }
  }

  const int descriptor;
  const std::function<void()> on_loss;
  const Options options;

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::string> lines;  // The first stays until it has been written.
  size_t bytes = 0;
  bool closed = false;
};

LineWriter::LineWriter(int descriptor, std::function<void()> on_loss, Options options)
    : state_(std::make_shared<State>(descriptor, std::move(on_loss), options)) {
  std::thread(&State::Run, state_).detach();
}

LineWriter::~LineWriter() {
  Flush();
  const std::lock_guard lock(state_->mutex);
  state_->closed = true;
  state_->changed.notify_all();
}

void LineWriter::Write(std::string_view line) {
  const std::lock_guard lock(state_->mutex);
  if (state_->bytes + line.size() >= state_->options.max_waiting_bytes) return state_->on_loss();
  state_->bytes += state_->lines.emplace_back(absl::StrCat(line, "\n")).size();
  state_->changed.notify_all();
}

void LineWriter::Flush() {
  std::unique_lock lock(state_->mutex);
  state_->changed.wait_for(lock, absl::ToChronoNanoseconds(state_->options.flush_timeout),
                           [this] { return state_->lines.empty(); });
}

}  // namespace stampede
