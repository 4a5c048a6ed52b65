#pragma once

#include "engine/positional/chain_kernel.h"
#include "engine/positional/positional_kernels.h"

namespace stampede {

// The `ifma` arithmetic with its two instructions written out, for tests on any processor.
engine::PositionalKernels EmulatedIfmaKernels();
engine::Chain EmulatedIfmaChain();

}  // namespace stampede
