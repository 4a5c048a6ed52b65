#include "server/telemetry/traces/tracer.h"

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "absl/log/log.h"

namespace stampede {
namespace {

constexpr std::chrono::seconds kLastExports(1);

}  // namespace

Tracer::Tracer(Options options, Export send, OnLoss on_loss)
    : options_(options),
      send_(std::move(send)),
      on_loss_(std::move(on_loss)),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

Tracer::~Tracer() {
  std::unique_lock lock(mutex_);
  closing_ = true;
  changed_.notify_all();
  changed_.wait_for(lock, kLastExports, [this] { return closed_; });
}

void Tracer::Add(CallTrace trace) {
  const std::lock_guard lock(mutex_);
  if (queue_.size() >= options_.max_queue) return on_loss_(1);
  queue_.push_back(std::move(trace));
  if (queue_.size() == options_.max_export) changed_.notify_all();
}

void Tracer::Run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested() && !(closing_ && queue_.empty())) {
    changed_.wait_for(lock, options_.delay,
                      [this] { return closing_ || queue_.size() >= options_.max_export; });
    const auto end = queue_.begin() + std::min(queue_.size(), options_.max_export);
    const std::vector<CallTrace> calls(std::make_move_iterator(queue_.begin()),
                                       std::make_move_iterator(end));
    queue_.erase(queue_.begin(), end);
    lock.unlock();
    if (const absl::Status status = calls.empty() ? absl::OkStatus() : send_(calls, stop);
        !status.ok()) {
      on_loss_(calls.size());
      LOG_EVERY_N_SEC(WARNING, 60) << "The collector did not take traces: " << status.message();
    }
    lock.lock();
  }
  closed_ = true;
  changed_.notify_all();
}

}  // namespace stampede
