#include "gpu/kernels/cuda_kernels.h"

namespace stampede::gpu {

std::vector<PositionalKernels> CudaOptionalKernels() { return {}; }

}  // namespace stampede::gpu
