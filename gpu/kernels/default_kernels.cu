#include "gpu/device/cuda_target.cuh"
#include "gpu/kernels/cuda_kernels.h"
#include "gpu/kernels/positional_plans.h"

namespace stampede::engine::gpu {

PositionalKernels CudaDefaultKernels() {
  return CompilePositional<CudaTarget<Warp, 64>, DefaultPlan>();
}

}  // namespace stampede::engine::gpu
