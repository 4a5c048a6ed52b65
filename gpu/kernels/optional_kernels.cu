#include "gpu/device/cuda_target.cuh"
#include "gpu/kernels/cuda_kernels.h"
#include "gpu/kernels/positional_plans.h"

namespace stampede::gpu {

std::vector<PositionalKernels> CudaOptionalKernels() {
  return CompileOptionalPlans<CudaTarget<Warp, 64>>();
}

}  // namespace stampede::gpu
