#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <span>
#include <stop_token>
#include <thread>

#include "absl/status/status.h"
#include "server/telemetry/traces/call_trace.h"
#include "server/telemetry/traces/sampler.h"

namespace stampede {

// Gathers sampled calls, and exports them on a thread of its own. No call waits for a collector:
// what does not fit, or is not taken, is lost and counted. Thread-safe.
class Tracer {
 public:
  struct Options {
    Sampler sampler;
    size_t max_queue = 2048, max_export = 512;  // In calls.
    Duration delay = std::chrono::seconds(5);
  };
  // Gives up once the token is stopped.
  using Export = std::function<absl::Status(std::span<const CallTrace>, const std::stop_token&)>;
  using OnLoss = std::function<void(size_t calls)>;

  Tracer(Options options, Export send, OnLoss on_loss);
  // Exports what is left, for a second at most.
  ~Tracer();

  const Sampler& sampler() const { return options_.sampler; }
  void Add(CallTrace trace);

 private:
  void Run(const std::stop_token& stop);

  const Options options_;
  const Export send_;
  const OnLoss on_loss_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<CallTrace> queue_;
  bool closing_ = false, closed_ = false;
  std::jthread thread_;  // Last, so that it ends first.
};

}  // namespace stampede
