#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string_view>

#include "absl/functional/any_invocable.h"
#include "base/clock.h"

namespace stampede {

// Writes lines to a descriptor from a thread of its own, so that no reader can hold its users up.
// It drops nothing: a write that fails is tried again from the byte that it reached. So its users
// must bound the backlog, by writing less once that is full. Thread-safe.
class LineWriter {
 public:
  struct Options {
    // Either fills the backlog: this much waits, or a line has waited this long.
    size_t max_bytes = size_t{16} << 20;
    Duration max_delay = Duration::max();
    Duration flush_timeout = std::chrono::seconds(1);
  };

  struct Backlog {
    size_t bytes = 0;
    bool full = false;  // Once it has been seen full, it stays so until it is empty.
  };

  // If `descriptor` is a file that ends in an unfinished line, it ends that line first.
  LineWriter(int descriptor, Options options);
  ~LineWriter();  // Abandons the backlog.

  // `line` has no newline at its end. Never waits for the descriptor.
  void Write(std::string_view line);
  // Calls done(true) once all the lines so far have been written: now, or on the writer's thread.
  void AfterWritten(absl::AnyInvocable<void(bool) &&> done);
  // Calls done(false) instead, for those that have waited so long.
  void GiveUpAfter(Duration patience);
  // Waits until every line has been written. False if the timeout came first, or the reader took no
  // line for a second.
  bool Flush();
  Backlog backlog();

 private:
  struct State;

  // Shared with the thread, which a stalled write can keep alive.
  const std::shared_ptr<State> state_;
};

}  // namespace stampede
