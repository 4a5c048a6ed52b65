#pragma once

#include "absl/status/status.h"
#include "base/clock.h"
#include "batching/batch_queue.h"
#include "batching/engine_set.h"

namespace stampede {

struct BatchReport {
  EngineKind engine;
  Departure departure;
  int size;
  int failed_checks;
  Duration waited;  // In the queue, by its oldest job.
  Duration ran;
};

// Hears what a Dispatcher does. Called on the threads that feed the engines, with no lock held and
// before the completions concerned, so it is thread-safe and quick.
class DispatchObserver {
 public:
  virtual ~DispatchObserver() = default;

  virtual void OnBatch(const BatchReport& report) = 0;
  // Blocks that left the queue without running.
  virtual void OnDropped(int expired, int cancelled) = 0;
  // The dispatcher now refuses all work, and only a new process helps. May be called again.
  virtual void OnEngineLost(int engine_index, const absl::Status& cause) = 0;
};

}  // namespace stampede
