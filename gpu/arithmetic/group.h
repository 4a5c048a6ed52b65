// Exchanges and carries among the kGroup lanes that hold one number. No step depends on a value.
#pragma once

#include <cstdint>

#include "engine/arithmetic/limbs.h"
#include "engine/lanes/portable.h"

namespace stampede::engine::positional {

template <class Team, int kGroup>
class Group {
 public:
  using Word = PerLaneOf<Team, uint32_t>;

  explicit HOST_DEVICE Group(const Team& team) : team_(team) {}

  template <class Body>
  HOST_DEVICE void ForEachLane(const Body& body) const {
    team_.ForEachLane(body);
  }
  HOST_DEVICE void Sync() const { team_.Sync(); }

  // Every lane receives value_of(the group's lane number `source`).
  template <class ValueOf>
  HOST_DEVICE auto Broadcast(int source, const ValueOf& value_of) const {
    return team_.Shuffle(value_of, [&](int lane) { return lane - lane % kGroup + source; });
  }

  // Each lane receives its neighbour's value, or zero at the group's end.
  template <class ValueOf>
  HOST_DEVICE auto FromAbove(const ValueOf& value_of) const {
    return FromNeighbour(1, kGroup - 1, value_of);
  }
  template <class ValueOf>
  HOST_DEVICE auto FromBelow(const ValueOf& value_of) const {
    return FromNeighbour(Team::kLanes - 1, 0, value_of);
  }

  // Calls body(source, j, digit) for each digit of y from the lowest: digit j of lane `source`.
  template <int kDigits, class Number, class Body>
  HOST_DEVICE void ForEachDigit(const Number& y, const Body& body) const {
    ROLLED for (int source = 0; source < kGroup; ++source) {
      UNROLL for (int j = 0; j < kDigits; ++j) {
        body(source, j, Broadcast(source, [&](int lane) { return y[lane].at[j]; }));
      }
    }
  }

  // Adds each lane's carry to the limbs of the lane above, and `lowest` to the first lane's. Every
  // lane receives what leaves the top. Requires: that fits a word.
  template <class Number>
  HOST_DEVICE Word Propagate(Number& x, const Word& carries, const Word& lowest = {}) const {
    const Word incoming = FromBelow([&](int lane) { return carries[lane]; });
    Word makes;
    ForEachLane([&](int lane) {
      makes[lane] = x[lane].AddWord(lane % kGroup == 0 ? lowest[lane] : incoming[lane]);
    });
    // A lane that made a carry is not all ones, so it passes none on. With a bit for each lane, one
    // addition then runs every carry through every lane that passes it.
    const uint32_t made = team_.Vote([&](int lane) { return makes[lane]; }) & kBelowTops;
    const uint32_t pass = team_.Vote([&](int lane) { return x[lane].IsAllOnes(); }) & kBelowTops;
    const uint32_t reached = (2 * made + pass) ^ pass;
    ForEachLane([&](int lane) { makes[lane] += x[lane].AddWord(reached >> lane & 1); });
    return Broadcast(kGroup - 1, [&](int lane) { return carries[lane] + makes[lane]; });
  }

  // x += y. Every lane receives the carry.
  template <class Number>
  HOST_DEVICE Word Add(Number& x, const Number& y) const {
    Word carries;
    ForEachLane([&](int lane) { carries[lane] = x[lane].AddProduct(y[lane], 1); });
    return Propagate(x, carries);
  }

 private:
  // A bit for each lane but the top one of each group.
  static constexpr uint32_t kBelowTops =
      ~Low(0xffffffff / ((uint64_t{1} << kGroup) - 1) << (kGroup - 1));

  template <class ValueOf>
  HOST_DEVICE auto FromNeighbour(int offset, int end, const ValueOf& value_of) const {
    auto values = team_.Shuffle(value_of, [&](int lane) { return (lane + offset) % Team::kLanes; });
    ForEachLane([&](int lane) {
      if (lane % kGroup == end) values[lane] = 0;
    });
    return values;
  }

  Team team_;
};

}  // namespace stampede::engine::positional
