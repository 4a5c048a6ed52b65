#pragma once

#include "engine/lanes/portable.h"

namespace stampede::engine {

// The frame of a kernel: sets the ring's shared memory up, calls body(team, its scratch) for enough
// teams to cover `rows`, and leaves no secret behind in shared memory or in the scratch.
template <class Ring, class TeamScratch, class Body>
HOST_DEVICE void WithBlockMemory(const typename Ring::Block& block,
                                 const typename Ring::Tables& tables,
                                 const typename Ring::Prime& first_prime, void* all_scratch,
                                 int rows, const Body& body) {
  TeamScratch* scratch =
      static_cast<TeamScratch*>(all_scratch) + block.index() * Ring::Block::kTeams;
  Ring::Prepare(block, tables, first_prime);
  block.Sync();
  block.ForEachTeam((rows + Ring::kRows - 1) / Ring::kRows,
                    [&](const typename Ring::Team& team) { body(team, scratch[team.index()]); });
  block.Sync();
  Clear(block, block.shared(), sizeof(typename Ring::Shared));
  Clear(block, scratch, Ring::Block::kTeams * sizeof(TeamScratch));
}

}  // namespace stampede::engine
