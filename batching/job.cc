#include "batching/job.h"

#include <utility>

#include "absl/log/check.h"

namespace stampede {

Job::Job(CallerId caller, Time deadline, Cancelled cancelled, Completion completion)
    : caller_(caller),
      deadline_(deadline),
      cancelled_(std::move(cancelled)),
      completion_(std::move(completion)) {}

void Job::Reserve(int blocks, size_t bytes) {
  CHECK_EQ(reserved_blocks_, 0);
  reserved_blocks_ = blocks;
  buffer_.resize(bytes);
}

Block& Job::Add(const KeyHandle& key) {
  const uint32_t size = key.size();
  CHECK(pending_ < reserved_blocks_ && used_bytes_ + size <= buffer_.size());
  auto& blocks = blocks_[static_cast<int>(key.size_class())];
  if (blocks.empty()) blocks.reserve(reserved_blocks_ - pending_);
  // In place, since copying a temporary would stall on its narrow stores.
  Block& block = blocks.emplace_back(&key, &buffer_[used_bytes_], size);
  used_bytes_ += size;
  ++pending_;
  return block;
}

bool Job::Settle(int count, JobOutcome outcome) {
  CHECK(0 < count && count <= pending_);
  if (outcome_ == JobOutcome::kRan) outcome_ = outcome;
  pending_ -= count;
  return pending_ == 0;
}

void Job::Complete() {
  Completion completion = std::move(completion_);  // It may destroy this job.
  std::move(completion)(outcome_);
}

}  // namespace stampede
