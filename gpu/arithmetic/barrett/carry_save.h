#pragma once

#include <cstdint>

#include "engine/arithmetic/limbs.h"
#include "engine/lanes/portable.h"
#include "gpu/arithmetic/carry_chain.h"
#include "gpu/arithmetic/group.h"

namespace stampede::engine::positional {

// The running sum of a product that is formed row by row across a group's lanes. Each lane saves
// what overflows its limbs, so no carry crosses a lane until Resolve.
template <class Team, int kGroup, int kDigits>
class CarrySave {
 public:
  using Number = PerLaneOf<Team, Limbs<kDigits>>;
  using Word = PerLaneOf<Team, uint32_t>;

  explicit HOST_DEVICE CarrySave(const Group<Team, kGroup>& group) : group_(group) {}

  HOST_DEVICE uint32_t lowest_limb(int lane) const { return limbs_[lane].at[0]; }

  // At most twice between shifts, which leaves each lane's saved carry at most 3.
  HOST_DEVICE void AddProduct(const Number& x, const Word& factor) {
    group_.ForEachLane([&](int lane) {
      uint64_t products[kDigits];
      UNROLL for (int j = 0; j < kDigits; ++j) {
        products[j] = uint64_t{Fresh(x[lane].at[j])} * factor[lane];
      }
      uint32_t top = High(products[kDigits - 1]);
      CarryChain lows;
      UNROLL for (int j = 0; j < kDigits; ++j) lows.Add(limbs_[lane].at[j], Low(products[j]));
      lows.Add(top, 0);
      CarryChain highs;
      UNROLL for (int j = 1; j < kDigits; ++j) highs.Add(limbs_[lane].at[j], High(products[j - 1]));
      highs.Add(top, 0);
      saved_[lane] += top;
    });
  }

  // Drops the sum's lowest limb.
  HOST_DEVICE void ShiftDown() {
    const Word entering = group_.FromAbove([&](int lane) { return lowest_limb(lane); });
    group_.ForEachLane([&](int lane) {
      const uint64_t top = saved_[lane] + entering[lane];
      limbs_[lane].ShiftDown(Low(top));
      saved_[lane] = High(top);
    });
  }

  // After a shift, sets x to the sum's limbs and returns what lies above them.
  HOST_DEVICE Word Resolve(Number& x) const {
    Word carries;
    group_.ForEachLane([&](int lane) { carries[lane] = Low(saved_[lane]); });
    x = limbs_;
    return group_.Propagate(x, carries);
  }

 private:
  Group<Team, kGroup> group_;
  Number limbs_ = {};
  PerLaneOf<Team, uint64_t> saved_ = {};
};

}  // namespace stampede::engine::positional
