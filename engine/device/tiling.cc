#include "engine/device/tiling.h"

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace stampede::engine {
namespace {

// A tile of the any-key kernel takes about this much longer than one of the one-key kernel.
constexpr double kAnyKeyCost = 1.3;

int DivideUp(int x, int y) { return (x + y - 1) / y; }

int CountTiles(std::span<const int> groups, int tile_items) {
  int tiles = 0;
  for (const int items : groups) tiles += DivideUp(items, tile_items);
  return tiles;
}

// Numbers a batch's keys in order of appearance, and counts their items.
class KeyGroups {
 public:
  // Gives up, with no groups, at more than `most` keys.
  KeyGroups(std::span<Operation> batch, size_t most) {
    for (const Operation& operation : batch) {
      const size_t group = GroupOf(operation.key);
      if (group == most) {
        sizes_.clear();
        return;
      }
      if (group == sizes_.size()) sizes_.push_back(0);
      ++sizes_[group];
    }
  }

  std::span<const int> sizes() const { return sizes_; }

  void Sort(std::span<Operation> batch, std::span<Operation*> order) {
    std::vector<int> next = {0};
    for (const int size : sizes_) next.push_back(next.back() + size);
    for (Operation& operation : batch) order[next[GroupOf(operation.key)]++] = &operation;
  }

 private:
  size_t GroupOf(const ResidentKey* key) {
    if (key != last_key_) {
      last_key_ = key;
      last_group_ = groups_.try_emplace(key, groups_.size()).first->second;
    }
    return last_group_;
  }

  absl::flat_hash_map<const ResidentKey*, size_t> groups_;
  std::vector<int> sizes_;
  const ResidentKey* last_key_ = nullptr;
  size_t last_group_ = 0;
};

void Cut(std::span<const int> groups, int spare, Tiling& tiling) {
  const int step = tiling.kernel->items_in_step;
  int largest = step;
  while (largest < tiling.kernel->items && CountTiles(groups, largest) > spare) largest += step;

  tiling.tiles.clear();
  int first = 0;
  for (int left : groups) {
    // As even as whole steps allow, since the fullest tile sets the batch's time.
    for (int tiles = DivideUp(left, largest); tiles > 0; --tiles) {
      const int count = std::min(left, step * DivideUp(DivideUp(left, step), tiles));
      tiling.tiles.push_back({first, count});
      first += count;
      left -= count;
    }
  }
}

}  // namespace

void PlanTiles(std::span<Operation> batch, const KernelSet& kernels, TileBudget budget,
               Tiling& tiling) {
  const int spare = std::min(budget.spare, budget.most);
  const int items = static_cast<int>(batch.size());
  tiling.order.resize(items);

  if (kernels.one_key_power.entry != nullptr) {
    KeyGroups groups(batch, budget.most);
    const int tiles = CountTiles(groups.sizes(), kernels.one_key_power.items);
    const double break_even = kAnyKeyCost * DivideUp(items, kernels.any_key_power.items);
    if (tiles > 0 && tiles <= budget.most && (tiles <= spare || tiles <= break_even)) {
      tiling.kernel = &kernels.one_key_power;
      groups.Sort(batch, tiling.order);
      Cut(groups.sizes(), spare, tiling);
      return;
    }
  }
  tiling.kernel = &kernels.any_key_power;
  std::ranges::transform(batch, tiling.order.begin(), [](Operation& item) { return &item; });
  Cut({&items, 1}, spare, tiling);
}

}  // namespace stampede::engine
