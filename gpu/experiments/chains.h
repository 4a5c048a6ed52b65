#pragma once

#include <vector>

#include "engine/positional/chain_kernel.h"

namespace stampede::engine::gpu {

// Defined in chains.cu: two passes from 128 to 512 bits, Barrett from 256 to 2,048 and, for tests,
// the methods that those leave out.
std::vector<Chain> CudaTwoPassChains();
std::vector<Chain> CudaBarrettChains();
std::vector<Chain> CudaOtherChains();

}  // namespace stampede::engine::gpu
