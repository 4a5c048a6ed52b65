#pragma once

#include <vector>

#include "engine/positional/positional_kernels.h"

namespace stampede::gpu {

// Those of positional_plans.h, for GPUs. A program links one definition of the second: that of
// optional_kernels.cu or, to build sooner, that of no_optional_kernels.cc.
PositionalKernels CudaDefaultKernels();
std::vector<PositionalKernels> CudaOptionalKernels();

}  // namespace stampede::gpu
