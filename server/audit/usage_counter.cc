#include "server/audit/usage_counter.h"

#include <algorithm>
#include <atomic>
#include <utility>

namespace stampede {
namespace {

// A row takes about 100 bytes, or 250 with the longest of key names.
constexpr size_t kCrowdedRows = 65'536;

size_t ThreadNumber() {
  static std::atomic<size_t> next = 0;
  thread_local const size_t kNumber = next++;
  return kNumber;
}

void AddTo(UsageCounter::Counts& sum, const auto& more) {
  sum.ok += more.ok;
  sum.failed += more.failed;
}

}  // namespace

void UsageCounter::Add(std::string_view identity, std::string_view operation,
                       std::span<const KeyTally> keys) {
  if (keys.empty()) return;
  Shard& shard = shards_[ThreadNumber() % shards_.size()];
  const std::lock_guard lock(shard.mutex);
  Table& table = shard.table;
  ByName<Counts>& by_key = table.counts[operation][identity];
  for (const KeyTally& tally : keys) {
    const auto [row, added] = by_key.try_emplace(tally.key);
    AddTo(row->second, tally);
    if (!added) continue;
    ++table.rows;
    table.begun.emplace_back(identity, operation, tally.key);
  }
}

bool UsageCounter::Crowded() {
  return std::ranges::any_of(shards_, [](Shard& shard) {
    const std::lock_guard lock(shard.mutex);
    return shard.table.rows >= kCrowdedRows;
  });
}

UsageCounter::Rows UsageCounter::TakeNew() {
  Rows rows;
  for (Shard& shard : shards_) {
    std::unique_lock lock(shard.mutex);
    const std::vector<Names> begun = std::exchange(shard.table.begun, {});
    lock.unlock();
    for (const Names& names : begun) {
      if (taken_.contains(names)) continue;
      const auto& [identity, operation, key] = names;
      Counts& sum = rows[names];
      const std::lock_guard for_one_row(shard.mutex);
      AddTo(sum, std::exchange(shard.table.counts[operation][identity][key], {}));
    }
  }
  for (const auto& [names, counts] : rows) taken_.insert(names);
  return rows;
}

UsageCounter::Rows UsageCounter::TakeAll() {
  taken_.clear();
  Rows rows;
  for (Shard& shard : shards_) {
    std::unique_lock lock(shard.mutex);
    const Table table = std::exchange(shard.table, {});
    lock.unlock();
    for (const auto& [operation, by_identity] : table.counts) {
      for (const auto& [identity, by_key] : by_identity) {
        for (const auto& [key, counts] : by_key) {
          if (counts != Counts()) AddTo(rows[{identity, operation, key}], counts);
        }
      }
    }
  }
  return rows;
}

}  // namespace stampede
