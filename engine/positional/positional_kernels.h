// Puts a method that multiplies digits into the pipeline.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "engine/pipeline/finish_kernel.h"
#include "engine/pipeline/kernel.h"
#include "engine/pipeline/key_record.h"
#include "engine/pipeline/power_kernel.h"
#include "engine/positional/prime.h"
#include "engine/positional/ring.h"

namespace stampede::engine {

// Five would save 2% of the multiplications, and double the table that each window reads in full.
inline constexpr int kPositionalWindowBits = 4;
inline constexpr std::array kPrimeLimbs = {32, 48, 64};

template <int kLimbs>
using PositionalRecord =
    KeyRecord<positional::Prime<kLimbs>, kLimbs, 1 << kPositionalWindowBits, kPositionalWindowBits>;

struct PositionalKernels {
  struct Size {
    KernelSet kernels;
    std::span<const uint8_t> tables;
    int radix_bits;
  };

  std::string_view name;
  int slowness;  // As in Arithmetic.
  std::array<Size, kPrimeLimbs.size()> sizes;
};

// A Plan has a kName, a kSlowness, a Method<Team, kLimbs> and, for each count of limbs, the Warps
// in a block and the HostLanes in a team, which are enough for two numbers.
template <class Target, class Plan, int kLimbs, int kWindowBits>
struct PlannedRing {
  using Block = typename Target::template Block<Plan::Warps(kLimbs), Plan::HostLanes(kLimbs)>;
  using Method = typename Plan::template Method<typename Block::Team, kLimbs>;
  using Ring = positional::Ring<Block, Method, kWindowBits>;

  static std::span<const uint8_t> Tables() {
    static const typename Method::Tables kTables = {};
    return {reinterpret_cast<const uint8_t*>(&kTables), sizeof kTables};
  }
};

template <class Target, class Plan, int kLimbs>
PositionalKernels::Size CompileSize() {
  using Power = PlannedRing<Target, Plan, kLimbs, kPositionalWindowBits>;
  using Check = PlannedRing<Target, Plan, kLimbs, 0>;
  using Finish = FinishKernel<typename Check::Ring, PositionalRecord<kLimbs>>;
  return {
      .kernels = {.any_key_power = Target::template Compile<PowerKernel<typename Power::Ring>>(),
                  .finish = Target::template Compile<Finish>()},
      .tables = Power::Tables(),
      .radix_bits = Power::Method::kRadixBits};
}

template <class Target, class Plan>
PositionalKernels CompilePositional() {
  return {Plan::kName,
          Plan::kSlowness,
          {CompileSize<Target, Plan, kPrimeLimbs[0]>(), CompileSize<Target, Plan, kPrimeLimbs[1]>(),
           CompileSize<Target, Plan, kPrimeLimbs[2]>()}};
}

}  // namespace stampede::engine
