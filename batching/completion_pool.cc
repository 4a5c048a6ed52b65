#include "batching/completion_pool.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"

namespace stampede {
namespace {

// Waking a thread costs about as much as completing a small job, so each takes a share of work that
// is worth it: 16 single calls, or one call of 256 items, which is about a quarter of a
// millisecond.
constexpr int kBlocksPerShare = 256;
constexpr int kJobOverheadInBlocks = 15;

}  // namespace

CompletionPool::CompletionPool(int threads) {
  for (int i = 0; i < threads; ++i) threads_.emplace_back([this] { Work(); });
}

CompletionPool::~CompletionPool() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  posted_.notify_all();
}

void CompletionPool::Post(std::span<Job* const> jobs) {
  if (jobs.empty()) return;
  {
    const std::lock_guard lock(mutex_);
    for (Job* job : jobs) (job->size() == 1 ? singles_ : batches_).push_back(job);
  }
  posted_.notify_one();
}

void CompletionPool::Work() {
  while (true) {
    std::unique_lock lock(mutex_);
    posted_.wait(lock, [this] { return closed_ || !empty(); });
    if (empty()) return;
    const bool singles_turn = batches_.empty() || (singles_credit_ > 0 && !singles_.empty());
    std::deque<Job*>& jobs = singles_turn ? singles_ : batches_;
    absl::InlinedVector<Job*, kBlocksPerShare / (1 + kJobOverheadInBlocks)> share;
    int work = 0;
    for (; work < kBlocksPerShare && !jobs.empty(); jobs.pop_front()) {
      share.push_back(jobs.front());
      work += share.back()->size() + kJobOverheadInBlocks;
    }
    singles_credit_ = singles_turn ? std::max(0, singles_credit_ - work) : work;
    const bool more = !empty();
    lock.unlock();
    if (more) posted_.notify_one();
    for (Job* job : share) job->Complete();
  }
}

}  // namespace stampede
