// The CPU's arithmetics, as plans of engine/positional/positional_kernels.h.
#pragma once

#include <string_view>
#include <type_traits>

#include "cpu/arithmetic/ifma.h"
#include "cpu/arithmetic/pair.h"
#include "cpu/arithmetic/simd2.h"

namespace stampede {

template <class Pair>
struct PairPlan {
  static constexpr std::string_view kName = std::is_same_v<Pair, VectorPair> ? "simd2" : "scalar32";
  static constexpr int kSlowness = 1;
  static constexpr int Warps(int /*limbs*/) { return 0; }
  static constexpr int HostLanes(int /*limbs*/) { return 2; }
  template <class Team, int kLimbs>
  using Method = Simd2<Team, kLimbs, Pair>;
};

template <template <int> class Products>
struct IfmaPlan {
  static constexpr std::string_view kName = "ifma";
  static constexpr int kSlowness = 1;
  static constexpr int Warps(int /*limbs*/) { return 0; }
  static constexpr int HostLanes(int /*limbs*/) { return ifma::kLanes; }
  template <class Team, int kLimbs>
  using Method = ifma::Method<Team, kLimbs, Products>;
};

}  // namespace stampede
