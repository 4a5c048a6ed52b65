#include "batching/dispatcher.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <utility>

#include "absl/log/check.h"
#include "absl/log/log.h"
#include "absl/strings/str_cat.h"

namespace stampede {
namespace {

constexpr Duration kDefaultGpuDelay = std::chrono::microseconds(200);
constexpr Duration kPause = std::chrono::milliseconds(2);
constexpr size_t kFewJobs = 4;
// The default queue holds a quarter of a second of work, up to a size that bounds its memory.
constexpr int kQueuesPerSecond = 4;
constexpr int64_t kLargestDefaultQueue = 1 << 17;

EngineQueue MakeQueue(EngineKind kind, const EngineSet& engines, const DispatchOptions& options,
                      const Clock& clock) {
  BatchLimits limits;
  limits.batch_size.fill(options.max_batch_size.value_or(std::numeric_limits<int>::max()));
  int threads = 0;
  std::array<int64_t, kSizeClasses> rates = {};
  for (int index = 0; index < engines.size(); ++index) {
    if (EngineSet::KindOf(index) != kind) continue;
    const Engine& engine = engines[index];
    threads += engine.info().concurrency;
    for (int c = 0; c < kSizeClasses; ++c) {
      const EngineCapacity capacity = engine.capacity(static_cast<SizeClass>(c));
      limits.batch_size[c] = std::min(limits.batch_size[c], capacity.batch_size);
      rates[c] += capacity.operations_per_second;
    }
  }
  const auto blocks_at = [](int64_t rate) {
    return static_cast<int>(std::clamp<int64_t>(rate / kQueuesPerSecond, 1, kLargestDefaultQueue));
  };
  limits.capacity = options.max_queue.value_or(blocks_at(rates[0]));
  for (int c = 0; c < kSizeClasses; ++c) {
    if (rates[c] == 0) continue;
    limits.block_time[c] = std::max<int64_t>(1, std::nano::den / rates[c]);
    if (!options.max_queue)
      limits.block_load[c] = std::max(1, limits.capacity / blocks_at(rates[c]));
  }
  if (kind == EngineKind::kGpu) {
    limits.max_delay = options.max_batch_delay.value_or(kDefaultGpuDelay);
  } else if (engines.size() == 1) {
    limits.max_delay = options.max_batch_delay.value_or(Duration::zero());
  }
  const bool spread = kind == EngineKind::kCpu && limits.max_delay == Duration::zero();
  return {limits, {.threads = threads, .spread = spread, .eager = !options.max_batch_delay}, clock};
}

int CountBlocks(std::span<const Slice> slices) {
  int count = 0;
  for (const Slice& slice : slices) count += slice.size();
  return count;
}

void Settle(std::span<const Slice> slices, JobOutcome outcome, std::vector<Job*>& done) {
  for (const Slice& slice : slices) {
    if (slice.job->Settle(slice.size(), outcome)) done.push_back(slice.job);
  }
}

}  // namespace

Dispatcher::Dispatcher(const EngineSet& engines, const DispatchOptions& options,
                       DispatchObserver& observer, const Clock& clock)
    : engines_(engines),
      trickle_to_cpu_(options.trickle_to_cpu),
      retire_after_faults_(options.retire_after_faults),
      observer_(observer),
      clock_(clock),
      gpu_(MakeQueue(EngineKind::kGpu, engines, options, clock)),
      cpu_(MakeQueue(EngineKind::kCpu, engines, options, clock)),
      windows_(engines.size()),
      faults_(engines.size()),
      completions_(options.completion_threads) {
  for (int c = 0; c < kSizeClasses; ++c) homes_[c] = engines.HomeOf(static_cast<SizeClass>(c));
  for (int index = 0; index < engines.size(); ++index)
    busy_.emplace_back(engines[index].info().concurrency);
  // Sleepers wake in the order in which they lay down, so GPUs alternate here to share light load.
  const size_t threads = gpu_.idle_threads() + cpu_.idle_threads();
  for (int round = 0; feeders_.size() < threads; ++round) {
    for (int index = 0; index < engines.size(); ++index) {
      if (round >= engines[index].info().concurrency) continue;
      feeders_.emplace_back([this, index] { Feed(index); });
    }
  }
}

Dispatcher::~Dispatcher() {
  std::vector<Job*> done;
  const std::lock_guard lock(mutex_);
  intake_ = Intake::kDraining;
  AbortQueued(done);
  completions_.Post(done);
  gpu_.Close();
  cpu_.Close();
}

bool Dispatcher::HasRoom(CallerId caller) const {
  if (!gpu_.queue().full() && !cpu_.queue().full()) return true;
  const std::lock_guard lock(mutex_);
  return gpu_.queue().HasRoom(caller) && cpu_.queue().HasRoom(caller);
}

Intake Dispatcher::Submit(Job& job) {
  CHECK_GT(job.pending(), 0);
  std::unique_lock lock(mutex_);
  if (intake_ != Intake::kOpen) return intake_;
  const bool trickle = Trickles(job), here = trickle && RunsAtOnce(job);
  for (int c = 0; c < kSizeClasses; ++c) {
    const Slice slice = {&job, job.blocks(static_cast<SizeClass>(c))};
    if (slice.blocks.empty()) continue;
    EngineQueue& queue = QueueOf(trickle ? EngineKind::kCpu : homes_[c]);
    queue.queue().Push(static_cast<SizeClass>(c), slice);
    if (!here) queue.Wake();
  }
  if (here) {
    std::vector<Operation> operations;
    Serve(EngineSet::kCpuIndex, cpu_.TakeAtOnce(), operations, lock);
  }
  return Intake::kOpen;
}

// After a pause every other core is asleep and its caches cold. The pause also shows that no calls
// are waiting for the submitter's thread.
bool Dispatcher::RunsAtOnce(Job& job) const {
  if (job.size() > 1 || !gpu_.idle() || !cpu_.idle()) return false;
  const bool brief =
      !job.blocks(SizeClass::kRsa2048).empty() || !job.blocks(SizeClass::kThreeOf683).empty();
  return brief && clock_.Now() - idle_since_ >= kPause;
}

bool Dispatcher::Trickles(const Job& job) const {
  if (!trickle_to_cpu_) return false;
  const int left_idle = cpu_.idle_threads() - cpu_.queue().size() - job.pending();
  if (gpu_.idle()) return left_idle >= 0;
  const int spare = std::max(1, cpu_.threads() / 4);  // The rest of the host feeds the GPUs.
  return gpu_.queue().has_full_batch() && left_idle >= cpu_.threads() - spare &&
         !gpu_.queue().IsWaiting(job.caller());
}

bool Dispatcher::Drain(Duration timeout) {
  std::unique_lock lock(mutex_);
  if (intake_ == Intake::kOpen) intake_ = Intake::kDraining;
  for (EngineQueue* queue : {&gpu_, &cpu_}) {
    queue->queue().StopDelaying();
    queue->Wake();
  }
  if (went_idle_.wait_for(lock, timeout, [this] { return gpu_.idle() && cpu_.idle(); }))
    return true;
  std::vector<Job*> done;
  AbortQueued(done);
  completions_.Post(done);
  return false;
}

Duration Dispatcher::BusyTimeOf(EngineKind kind) const {
  const std::lock_guard lock(mutex_);
  Duration sum = {};
  for (int index = 0; index < engines_.size(); ++index) {
    if (EngineSet::KindOf(index) == kind) sum += busy_[index].Until(clock_.Now());
  }
  return kind == EngineKind::kCpu ? sum : sum / (engines_.size() - 1);
}

int Dispatcher::BlocksThatFill(SizeClass size_class) const {
  const auto c = static_cast<int>(size_class);
  const BatchLimits& limits = QueueOf(homes_[c]).queue().limits();
  return limits.capacity / limits.block_load[c];
}

void Dispatcher::Feed(int engine_index) {
  EngineQueue& queue = QueueOf(EngineSet::KindOf(engine_index));
  std::vector<Operation> operations;
  std::unique_lock lock(mutex_);
  while (const std::optional<Batch> batch = queue.Take(lock)) {
    Serve(engine_index, *batch, operations, lock);
    lock.lock();
    windows_[engine_index].AwaitRoom(lock);
  }
}

void Dispatcher::Serve(int engine_index, const Batch& batch, std::vector<Operation>& operations,
                       std::unique_lock<std::mutex>& lock) {
  EngineQueue& queue = QueueOf(EngineSet::KindOf(engine_index));
  RunWindow& window = windows_[engine_index];
  const EngineCapacity capacity = engines_[engine_index].capacity(batch.size_class);
  window.Enter(capacity, batch.size);
  busy_[engine_index].Add(capacity, batch.size, clock_.Now());
  lock.unlock();
  if (!batch.expired.empty() || !batch.cancelled.empty()) {
    observer_.OnDropped(CountBlocks(batch.expired), CountBlocks(batch.cancelled));
  }
  const Verdict verdict = batch.size > 0 ? Run(engine_index, batch, operations) : Verdict{};

  std::vector<Job*> done;
  done.reserve(batch.slices.size());
  lock.lock();
  Conclude(batch, verdict, done);
  queue.Done();
  window.Leave(capacity, batch.size);
  busy_[engine_index].Add(capacity, -batch.size, clock_.Now());
  if (gpu_.idle() && cpu_.idle()) {
    idle_since_ = clock_.Now();
    went_idle_.notify_all();
  }
  const bool here = CompletesHere(queue, done);
  lock.unlock();
  if (here) {
    for (Job* job : done) job->Complete();
  } else {
    completions_.Post(done);
  }
}

// Only while other threads can feed the engine.
bool Dispatcher::CompletesHere(const EngineQueue& queue, std::span<Job* const> done) const {
  // The results are in this core's cache, and the GPUs have enough work to go on with.
  const bool backlog = &queue == &gpu_ && queue.idle_threads() <= queue.threads() / 2;
  if (backlog && done.size() <= kFewJobs) return true;
  // Waking another thread would be much of a lone call's latency, on an idle host or on one
  // that the GPUs' backlog keeps busy.
  return done.size() == 1 && done[0]->size() == 1 && queue.idle_threads() > 1 &&
         ((gpu_.idle() && cpu_.idle()) || (&queue == &cpu_ && gpu_.queue().has_full_batch()));
}

Dispatcher::Verdict Dispatcher::Run(int engine_index, const Batch& batch,
                                    std::vector<Operation>& operations) {
  operations.clear();
  for (const Slice& slice : batch.slices) {
    for (const Block& block : slice.blocks) {
      operations.push_back({.key = block.key->resident(engine_index),
                            .input = block.data,
                            .output = block.data,
                            .way = block.retried ? Way::kIndependent : Way::kFastest});
    }
  }
  Engine& engine = engines_[engine_index];
  const Time start = clock_.Now();
  if (const absl::Status status = engine.Run(operations); !status.ok()) {
    return Lose(engine_index, status, batch);
  }
  BatchReport report = {.engine = EngineSet::KindOf(engine_index),
                        .departure = batch.departure,
                        .size = batch.size,
                        .failed_checks = 0,
                        .waited = batch.waited,
                        .ran = clock_.Now() - start};

  Verdict verdict = {.run = {start, start + report.ran, batch.size, report.engine}};
  verdict.finished.reserve(batch.slices.size());
  auto operation = operations.begin();
  for (const Slice& slice : batch.slices) {
    Block* finished_from = slice.blocks.data();
    const auto finish_before = [&](Block* end) {
      if (end != finished_from) verdict.finished.push_back({slice.job, {finished_from, end}});
    };
    for (Block& block : slice.blocks) {
      block.engine = report.engine;
      block.verified = (operation++)->verified;
      if (block.verified) continue;
      ++report.failed_checks;
      if (std::exchange(block.retried, true)) continue;
      finish_before(&block);
      finished_from = &block + 1;
      verdict.to_retry.push_back({slice.job, {&block, 1}});
    }
    finish_before(slice.blocks.data() + slice.size());
  }
  LOG_IF_EVERY_N_SEC(ERROR, report.failed_checks > 0, 1)
      << report.failed_checks << " of " << batch.size << " results from " << engine.info().device
      << " failed their check and were withheld; " << verdict.to_retry.size()
      << " will be redone on the CPU";
  observer_.OnBatch(report);
  if (report.failed_checks == 0 || !KeepsFailing(engine_index)) return verdict;
  return Lose(engine_index,
              absl::DataLossError(absl::StrCat("it is retired, as ", retire_after_faults_,
                                               " of its batches failed checks within ",
                                               FaultRecord::kMemory.count(), " minutes")),
              batch);
}

bool Dispatcher::KeepsFailing(int engine_index) {
  const std::lock_guard lock(mutex_);
  return faults_[engine_index].Add(clock_.Now()) >= retire_after_faults_;
}

Dispatcher::Verdict Dispatcher::Lose(int engine_index, const absl::Status& cause,
                                     const Batch& batch) {
  {
    const std::lock_guard lock(mutex_);
    intake_ = Intake::kEngineLost;
  }
  LOG(ERROR) << "Lost the engine on " << engines_[engine_index].info().device << ": " << cause;
  observer_.OnEngineLost(engine_index, cause);
  return {.aborted = batch.slices};
}

void Dispatcher::Conclude(const Batch& batch, const Verdict& verdict, std::vector<Job*>& done) {
  for (const Slice& slice : verdict.finished) slice.job->NoteBatch(verdict.run);
  Settle(batch.expired, JobOutcome::kExpired, done);
  Settle(batch.cancelled, JobOutcome::kCancelled, done);
  Settle(verdict.finished, JobOutcome::kRan, done);
  Settle(verdict.aborted, JobOutcome::kEngineLost, done);
  for (const Slice& slice : verdict.to_retry) cpu_.queue().Push(batch.size_class, slice);
  if (aborting_ || !verdict.aborted.empty()) AbortQueued(done);
  if (!verdict.to_retry.empty()) cpu_.Wake();
}

void Dispatcher::AbortQueued(std::vector<Job*>& done) {
  aborting_ = true;
  const JobOutcome outcome =
      intake_ == Intake::kEngineLost ? JobOutcome::kEngineLost : JobOutcome::kDrainTimedOut;
  Settle(gpu_.queue().TakeAll(), outcome, done);
  Settle(cpu_.queue().TakeAll(), outcome, done);
}

}  // namespace stampede
