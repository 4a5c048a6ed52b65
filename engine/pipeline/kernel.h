#pragma once

#include <cstddef>

namespace stampede::engine {

// A compiled kernel, and what a launch must give it.
struct Kernel {
  const void* entry = nullptr;  // Its meaning is the Device's.
  int threads = 0;
  int items = 0;          // The most that a block takes.
  int items_in_step = 0;  // A block's time grows in steps of this many.
  size_t shared_bytes = 0;
  size_t scratch_bytes = 0;  // For each block.
  bool brief = false;        // So it goes ahead of other batches' waiting blocks.
};

// Describes Body, a PowerKernel or a FinishKernel.
template <class Body>
Kernel DescribeKernel(const void* entry) {
  using Block = typename Body::Ring::Block;
  return {.entry = entry,
          .threads = Block::kThreads,
          .items = Block::kTeams * Body::kItemsPerTeam,
          .items_in_step = Block::kTeamsInStep * Body::kItemsPerTeam,
          .shared_bytes = sizeof(typename Body::Ring::Shared),
          .scratch_bytes = Block::kTeams * sizeof(typename Body::TeamScratch),
          .brief = Body::kBrief};
}

// One arithmetic's kernels for one size class.
struct KernelSet {
  Kernel one_key_power;  // For tiles whose items share a key. Optional.
  Kernel any_key_power;
  Kernel finish;
};

}  // namespace stampede::engine
