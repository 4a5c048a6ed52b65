// Chooses the power kernel for a batch, and cuts the batch into that kernel's tiles.
#pragma once

#include <span>
#include <vector>

#include "engine/engine.h"
#include "engine/pipeline/batch.h"
#include "engine/pipeline/kernel.h"

namespace stampede::engine {

struct Tiling {
  const Kernel* kernel = nullptr;
  std::vector<Operation*> order;  // The batch's items, as the device sees them.
  std::vector<Tile> tiles;
};

struct TileBudget {
  int most;   // Never exceeded. Enough for the batch in full tiles of any key.
  int spare;  // What idle hardware can run at no cost to other batches.
};

// Groups items by key for the one-key kernel, unless that leaves so many tiles part empty that the
// slower any-key kernel wins. Where tiles are spare it makes them small, which cuts the latency.
// Which key an item uses is public. Reuses `tiling`'s memory.
void PlanTiles(std::span<Operation> batch, const KernelSet& kernels, TileBudget budget,
               Tiling& tiling);

}  // namespace stampede::engine
