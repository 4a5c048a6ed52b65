#include "batching/batch_queue.h"

#include <algorithm>

#include "absl/log/check.h"
#include "batching/share.h"

namespace stampede {

BatchQueue::BatchQueue(BatchLimits limits, const Clock& clock) : limits_(limits), clock_(clock) {}

bool BatchQueue::HasRoom(CallerId caller) const {
  const auto own = backlogs_.find(caller);
  return own == backlogs_.end() ||
         WithinShare(own->second.load, load(), limits_.capacity, std::ssize(backlogs_));
}

void BatchQueue::Account(SizeClass size_class, Backlog& backlog, int blocks) {
  const int64_t added = int64_t{blocks} * limits_.block_load[static_cast<int>(size_class)];
  backlog.load += added;
  load_.store(load() + added, std::memory_order_relaxed);
  lanes_[static_cast<int>(size_class)].size += blocks;
  size_ += blocks;
}

void BatchQueue::Push(SizeClass size_class, Slice slice) {
  CHECK(slice.size() > 0 && limits_.batch_size[static_cast<int>(size_class)] > 0);
  const Time now = clock_.Now();
  const CallerId caller = slice.job->caller();
  Lane& lane = lanes_[static_cast<int>(size_class)];
  Flow& flow = lane.flows[caller];
  Backlog& backlog = backlogs_[caller];
  if (flow.entries.empty()) {
    flow.tag = std::max(flow.tag, served_tag_);
    lane.turns.push({flow.tag, next_turn_++, caller});
    ++backlog.flows;
  }
  flow.entries.push_back({slice, now});
  if (lane.size == 0) lane.oldest = now;
  Account(size_class, backlog, slice.size());
}

Time BatchQueue::ReadyTime(int lane_index) const {
  const Lane& lane = lanes_[lane_index];
  if (lane.size == 0) return Time::max();
  if (lane.size >= limits_.batch_size[lane_index]) return Time::min();
  return lane.oldest + limits_.max_delay;
}

Time BatchQueue::NextReadyTime() const {
  Time next = Time::max();
  for (int index = 0; index < kSizeClasses; ++index) next = std::min(next, ReadyTime(index));
  return next;
}

std::optional<Batch> BatchQueue::PopReady(int max_size, bool at_once) {
  const Time now = clock_.Now();
  int next = -1;
  for (int index = 0; index < kSizeClasses; ++index) {
    if (at_once ? lanes_[index].size == 0 : ReadyTime(index) > now) continue;
    if (next < 0 || lanes_[index].turns.top() < lanes_[next].turns.top()) next = index;
  }
  if (next < 0) return std::nullopt;
  served_tag_ = std::max(served_tag_, lanes_[next].turns.top().tag);

  Batch batch;
  batch.size_class = static_cast<SizeClass>(next);
  Fill(lanes_[next], std::min(max_size, limits_.batch_size[next]), now, batch);
  if (batch.size == limits_.batch_size[next]) {
    batch.departure = Departure::kFull;
  } else {
    const bool immediate = at_once || limits_.max_delay == Duration::zero();
    batch.departure = immediate ? Departure::kImmediate : Departure::kDelay;
  }
  if (empty()) {  // Nobody is behind, so nobody is ahead.
    for (Lane& lane : lanes_) lane.flows.clear();
  }
  return batch;
}

void BatchQueue::Fill(Lane& lane, int max_size, Time now, Batch& batch) {
  while (batch.size < max_size && !lane.turns.empty()) {
    const int share = std::max<int>(1, max_size / lane.turns.size());
    const CallerId caller = lane.turns.top().caller;
    lane.turns.pop();
    Flow& flow = lane.flows[caller];
    TakeTurn(caller, flow, std::min(share, max_size - batch.size), now, batch);
    if (!flow.entries.empty()) lane.turns.push({flow.tag, next_turn_++, caller});
  }
  lane.oldest = now;
  absl::erase_if(lane.flows, [&](const auto& of_caller) {
    const Flow& flow = of_caller.second;
    if (flow.entries.empty()) return flow.tag <= served_tag_;
    lane.oldest = std::min(lane.oldest, flow.entries.front().arrival);
    return false;
  });
}

void BatchQueue::TakeTurn(CallerId caller, Flow& flow, int quota, Time now, Batch& batch) {
  Backlog& backlog = backlogs_[caller];
  // A caller's flows divide its one part among them.
  const int64_t block_time = limits_.block_time[static_cast<int>(batch.size_class)] * backlog.flows;
  while (quota > 0 && !flow.entries.empty()) {
    auto& [slice, arrival] = flow.entries.front();
    int taken = slice.size();
    // A call whose deadline has passed is also cancelled, so the deadline is asked first.
    if (slice.job->deadline() <= now) {
      batch.expired.push_back(slice);
    } else if (slice.job->cancelled()) {
      batch.cancelled.push_back(slice);
    } else {
      taken = std::min(taken, quota);
      quota -= taken;
      flow.tag += taken * block_time;
      batch.size += taken;
      batch.slices.push_back({slice.job, slice.blocks.first(taken)});
      batch.waited = std::max(batch.waited, now - arrival);
    }
    Account(batch.size_class, backlog, -taken);
    slice.blocks = slice.blocks.subspan(taken);
    if (slice.blocks.empty()) flow.entries.pop_front();
  }
  if (flow.entries.empty() && --backlog.flows == 0) backlogs_.erase(caller);
}

std::vector<Slice> BatchQueue::TakeAll() {
  std::vector<Slice> slices;
  for (Lane& lane : lanes_) {
    for (const auto& [caller, flow] : lane.flows) {
      for (const Entry& entry : flow.entries) slices.push_back(entry.slice);
    }
    lane = {};
  }
  backlogs_.clear();
  size_ = 0;
  load_ = 0;
  return slices;
}

}  // namespace stampede
