#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "server/audit/key_tally.h"

namespace stampede {

// Counts items by identity, operation and key. Each thread adds to one of several tables, so that
// threads seldom meet. Any thread may add, while one at a time takes.
class UsageCounter {
 public:
  struct Counts {
    bool operator==(const Counts&) const = default;

    uint64_t ok = 0;
    uint64_t failed = 0;
  };
  using Names = std::tuple<std::string, std::string, std::string>;  // Identity, operation, key.
  using Rows = std::map<Names, Counts>;

  void Add(std::string_view identity, std::string_view operation, std::span<const KeyTally> keys);

  // Whether a table is so large that its owner should call TakeAll early.
  bool Crowded();

  // The counts so far of the rows that have begun since either of these was last called. A row
  // begins once between two calls of TakeAll. Costs nothing for the other rows.
  Rows TakeNew();
  // Every count that has not been taken.
  Rows TakeAll();

 private:
  template <class T>
  using ByName = absl::flat_hash_map<std::string, T>;

  struct Table {
    ByName<ByName<ByName<Counts>>> counts;  // By operation, identity and key.
    size_t rows = 0;
    std::vector<Names> begun;
  };

  struct alignas(64) Shard {  // A cache line of its own.
    std::mutex mutex;
    Table table;
  };

  std::array<Shard, 16> shards_;
  absl::flat_hash_set<Names> taken_;  // By TakeNew, since a row begins in each table that it meets.
};

}  // namespace stampede
