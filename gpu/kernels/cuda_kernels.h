#pragma once

#include <vector>

#include "engine/positional/positional_kernels.h"

namespace stampede::engine::gpu {

// Those of positional_plans.h, for GPUs. Defined in default_kernels.cu and optional_kernels.cu.
PositionalKernels CudaDefaultKernels();
std::vector<PositionalKernels> CudaOptionalKernels();

}  // namespace stampede::engine::gpu
