// A bare chain of modular products, with no blinding and no check: what the publications time.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "engine/lanes/portable.h"
#include "engine/pipeline/batch.h"
#include "engine/pipeline/block_memory.h"
#include "engine/pipeline/kernel.h"
#include "engine/positional/positional_kernels.h"

namespace stampede::engine {

// Squares a number, and then multiplies by the number that it started from.
struct alignas(16) ChainSteps {
  int32_t squarings, multiplications;
};

// From `inputs`, which are blocks, to `outputs`, which are limbs. keys[0] leads to ChainSteps and
// then the modulus's Prime. Requires: the items fill their blocks.
template <class RingType>
struct ChainKernel {
  using Ring = RingType;
  using TeamScratch = typename Ring::Scratch;
  static constexpr int kItemsPerTeam = Ring::kRows;
  static constexpr bool kBrief = false;

  static HOST_DEVICE void RunBlock(const typename Ring::Block& block, const BatchArguments& batch) {
    const auto& tables = *static_cast<const typename Ring::Tables*>(batch.tables);
    const auto* job = static_cast<const ChainSteps*>(batch.keys[0]);
    const ChainSteps steps = *job;
    const auto prime_of = [&](int /*row*/) -> const auto& {
      return *reinterpret_cast<const typename Ring::Prime*>(job + 1);
    };
    WithBlockMemory<Ring, TeamScratch>(
        block, tables, prime_of(0), batch.scratch, Ring::Block::kTeams * Ring::kRows,
        [&](const typename Ring::Team& team, TeamScratch& scratch) {
          const int first = (block.index() * Ring::Block::kTeams + team.index()) * Ring::kRows;
          typename Ring::template PerLane<typename Ring::Codes> codes;
          team.ForEachLane([&](int lane) { codes[lane].at[0] = TimesEntry(0); });

          Ring ring(block, team, tables, scratch, prime_of);
          ring.Load(
              2 * Ring::kLimbs,
              [&](int row) { return batch.inputs + (first + row) * 2 * Ring::kLimbs; }, prime_of);
          ring.Keep(0);
          ROLLED for (int i = 0; i < steps.squarings; ++i) ring.Square();
          ROLLED for (int i = 0; i < steps.multiplications; ++i) ring.Multiply(codes);
          ring.Store([&](int row) { return batch.outputs + (first + row) * Ring::kLimbs; },
                     prime_of);
        });
  }
};

struct Chain {
  std::string_view arithmetic;
  int limbs, radix_bits;
  Kernel kernel;
  std::span<const uint8_t> tables;
};

template <class Target, class Plan, int kLimbs>
Chain CompileChain() {
  using Planned = PlannedRing<Target, Plan, kLimbs, 0>;
  return {Plan::kName, kLimbs, Planned::Method::kRadixBits,
          Target::template Compile<ChainKernel<typename Planned::Ring>>(), Planned::Tables()};
}

}  // namespace stampede::engine
