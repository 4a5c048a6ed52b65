#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/container/inlined_vector.h"
#include "absl/functional/any_invocable.h"
#include "base/clock.h"
#include "base/secret_bytes.h"
#include "batching/engine_set.h"
#include "batching/key_handle.h"
#include "rsa/size_class.h"

namespace stampede {

// One private operation of a job.
struct Block {
  // The input, until the result takes its place.
  std::span<uint8_t> bytes() const { return {data, size}; }

  const KeyHandle* key = nullptr;
  uint8_t* data = nullptr;
  uint32_t size = 0;                     // The modulus's length.
  bool verified = false;                 // Whether bytes() is the result.
  bool retried = false;                  // Its first check failed.
  EngineKind engine = EngineKind::kCpu;  // The last to run it.
};

enum class JobOutcome : uint8_t {
  kRan,  // Every block ran. Each says whether it holds a result.
  kExpired,
  kCancelled,
  kEngineLost,
  kDrainTimedOut,
};

// A batch's time on its engine.
struct BatchRun {
  Time start, end;
  int size = 0;
  EngineKind engine = EngineKind::kCpu;
};

// Who shares the queue fairly with whom.
using CallerId = uint64_t;

// The blocks of one call, in one buffer that is wiped on destruction. They may mix keys and size
// classes, and may run in several batches on several engines. The submitter owns the job, keeps it
// and its keys' handles alive until the completion, and meanwhile leaves it alone.
class Job {
 public:
  // Whether the caller has gone, so that blocks that have not started need not run. Asked from any
  // thread, under the dispatcher's lock, so it is quick.
  using Cancelled = absl::AnyInvocable<bool() const>;
  // Called once, and may destroy the job.
  using Completion = absl::AnyInvocable<void(JobOutcome) &&>;

  Job(CallerId caller, Time deadline, Cancelled cancelled, Completion completion);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  // Makes room, once, for `blocks` blocks whose moduli's lengths add up to `bytes`.
  void Reserve(int blocks, size_t bytes);
  // Adds a reserved block, whose input the submitter then fills. Blocks never move.
  Block& Add(const KeyHandle& key);

  CallerId caller() const { return caller_; }
  Time deadline() const { return deadline_; }
  bool cancelled() const { return cancelled_(); }
  // In blocks.
  int size() const { return reserved_blocks_; }
  // How many blocks have not been settled.
  int pending() const { return pending_; }
  // The last of its batches to leave the queue. The size is 0 if none has run.
  const BatchRun& last_batch() const { return last_batch_; }
  std::span<Block> blocks(SizeClass size_class) {
    auto& blocks = blocks_[static_cast<int>(size_class)];
    return {blocks.data(), blocks.size()};
  }

  // For the dispatcher, under its lock: `count` blocks will not run again. Returns whether they
  // were the last, in which case it calls Complete.
  bool Settle(int count, JobOutcome outcome);
  void NoteBatch(const BatchRun& run) {
    if (run.start >= last_batch_.start) last_batch_ = run;
  }
  void Complete();

 private:
  const CallerId caller_;
  const Time deadline_;
  const Cancelled cancelled_;
  Completion completion_;

  SecretBytes buffer_;
  size_t used_bytes_ = 0;
  int reserved_blocks_ = 0;
  std::array<absl::InlinedVector<Block, 1>, kSizeClasses> blocks_;

  int pending_ = 0;
  BatchRun last_batch_;
  JobOutcome outcome_ = JobOutcome::kRan;
};

// Some of a job's blocks, of one size class. Never empty, so the job is alive while it exists.
struct Slice {
  int size() const { return static_cast<int>(blocks.size()); }

  Job* job = nullptr;
  std::span<Block> blocks;
};

}  // namespace stampede
