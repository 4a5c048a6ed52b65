#pragma once

#include <cstdint>

#include "engine/lanes/portable.h"
#include "engine/positional/format.h"
#include "engine/positional/ring.h"
#include "gpu/arithmetic/barrett/carry_save.h"
#include "gpu/arithmetic/group.h"

namespace stampede::engine::positional {

// Schoolbook products, row by row across a group's lanes.
template <class Team, int kLimbs, int kGroup>
class PlainProducts {
 public:
  using Format = LimbFormat<Team, kLimbs, kGroup>;
  using Number = typename Format::Number;
  using Shared = Nothing;
  using Tables = Nothing;
  struct Product {
    Number low, high;
  };

  HOST_DEVICE PlainProducts(const Group<Team, kGroup>& group, Shared& /*shared*/,
                            const Tables& /*tables*/)
      : group_(group) {}

  HOST_DEVICE Product Multiply(const Number& x, const Number& y) const {
    Product product = {};
    CarrySave<Team, kGroup, Format::kDigits> sum(group_);
    group_.template ForEachDigit<Format::kDigits>(y, [&](int source, int j, const auto& digit) {
      sum.AddProduct(x, digit);
      const auto finished = group_.Broadcast(0, [&](int lane) { return sum.lowest_limb(lane); });
      group_.ForEachLane([&](int lane) {
        if (lane % kGroup == source) product.low[lane].at[j] = finished[lane];
      });
      sum.ShiftDown();
    });
    sum.Resolve(product.high);
    return product;
  }

 private:
  Group<Team, kGroup> group_;
};

}  // namespace stampede::engine::positional
