#include "gpu/device/cuda_target.cuh"
#include "gpu/kernels/cuda_kernels.h"
#include "gpu/kernels/positional_plans.h"

namespace stampede::engine::gpu {

std::vector<PositionalKernels> CudaOptionalKernels() {
  return CompileOptionalPlans<CudaTarget<Warp, 64>>();
}

}  // namespace stampede::engine::gpu
