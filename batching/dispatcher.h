#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "base/clock.h"
#include "batching/busy_time.h"
#include "batching/completion_pool.h"
#include "batching/engine_queue.h"
#include "batching/engine_set.h"
#include "batching/fault_record.h"
#include "batching/job.h"
#include "batching/observer.h"
#include "batching/run_window.h"

namespace stampede {

struct DispatchOptions {
  // Lowers the engines' own batch sizes.
  std::optional<int> max_batch_size;
  // Of the GPUs, or of the CPU where it is alone. Unset: 200 us for GPUs that have other work,
  // and none for idle ones or for the CPU, which gains nothing from a larger batch.
  std::optional<Duration> max_batch_delay;
  // In blocks, for the GPUs' queue and for the CPU's. Unset: from the engines' rates, so fewer
  // of a dearer size class.
  std::optional<int> max_queue;
  // A job that the idle CPU threads can take at one block each goes to them when they would answer
  // sooner: while the GPUs have no work, and during other callers' backlog.
  bool trickle_to_cpu = false;
  int completion_threads = 2;
  // An engine counts as lost once this many of its batches within FaultRecord::kMemory have held a
  // failed check. A stray particle spoils one; a damaged key or card goes on spoiling them.
  int retire_after_faults = 5;
};

// Whether a dispatcher takes jobs, or why not.
enum class Intake : uint8_t { kOpen, kDraining, kEngineLost };

// Runs jobs on the engines. The GPUs pull batches from one queue and the CPU from another, each
// engine with as many threads as its `concurrency`. A block that fails its check is redone once, on
// the CPU. Thread-safe.
class Dispatcher {
 public:
  // The references outlive the dispatcher.
  Dispatcher(const EngineSet& engines, const DispatchOptions& options, DispatchObserver& observer,
             const Clock& clock);
  // Aborts what waits, lets running batches end, and runs every completion.
  ~Dispatcher();

  // Whether the caller's work in each queue is within its share. Takes no lock unless one is full.
  bool HasRoom(CallerId caller) const;
  Intake intake() const { return intake_; }

  // Takes all of `job`, which has a block or more, and never waits for an engine. Unless the answer
  // is kOpen it takes nothing. Otherwise the completion fires once, on any thread. After a pause, a
  // trickle of one short block runs on this one, which takes under a millisecond.
  Intake Submit(Job& job);

  // Refuses new jobs and waits for the accepted ones to run, without their batch delay. After
  // `timeout`, aborts those that still wait, and returns false.
  bool Drain(Duration timeout);

  // In the unit of BatchLimits::capacity, at which a queue is full.
  int64_t load(EngineKind kind) const { return QueueOf(kind).queue().load(); }
  int capacity(EngineKind kind) const { return QueueOf(kind).queue().limits().capacity; }
  // The mean of BusyTime over the engines of a kind, of which there are some.
  Duration BusyTimeOf(EngineKind kind) const;
  // How many blocks of one class fill the queue that takes them.
  int BlocksThatFill(SizeClass size_class) const;

 private:
  // What came of a batch, for the part of the work that is done under the lock.
  struct Verdict {
    std::vector<Slice> finished, to_retry, aborted;
    BatchRun run;
  };

  EngineQueue& QueueOf(EngineKind kind) { return kind == EngineKind::kGpu ? gpu_ : cpu_; }
  const EngineQueue& QueueOf(EngineKind kind) const {
    return kind == EngineKind::kGpu ? gpu_ : cpu_;
  }

  // An engine thread's life.
  void Feed(int engine_index);
  // Runs a batch that has been taken, and lets go of `lock`.
  void Serve(int engine_index, const Batch& batch, std::vector<Operation>& operations,
             std::unique_lock<std::mutex>& lock);
  Verdict Run(int engine_index, const Batch& batch, std::vector<Operation>& operations);
  // Notes a batch with a failed check, and says whether that was one too many.
  bool KeepsFailing(int engine_index);
  Verdict Lose(int engine_index, const absl::Status& cause, const Batch& batch);

  // These three hold `mutex_`.
  bool Trickles(const Job& job) const;
  bool RunsAtOnce(Job& job) const;
  bool CompletesHere(const EngineQueue& queue, std::span<Job* const> done) const;
  // These hold `mutex_`, and add the jobs that they finish to `done`.
  void Conclude(const Batch& batch, const Verdict& verdict, std::vector<Job*>& done);
  void AbortQueued(std::vector<Job*>& done);

  const EngineSet& engines_;
  const bool trickle_to_cpu_;
  const int retire_after_faults_;
  DispatchObserver& observer_;
  const Clock& clock_;
  std::array<EngineKind, kSizeClasses> homes_;
  std::atomic<Intake> intake_ = Intake::kOpen;  // Written under `mutex_`.

  mutable std::mutex mutex_;
  EngineQueue gpu_, cpu_;
  bool aborting_ = false;
  Time idle_since_ = clock_.Now();
  std::vector<RunWindow> windows_;   // By engine.
  std::vector<BusyTime> busy_;       // By engine.
  std::vector<FaultRecord> faults_;  // By engine.
  std::condition_variable went_idle_;

  CompletionPool completions_;
  std::vector<std::jthread> feeders_;  // Last, so that they end first.
};

}  // namespace stampede
