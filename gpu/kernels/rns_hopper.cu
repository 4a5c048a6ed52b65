#include "gpu/device/cuda_target.cuh"
#include "gpu/kernels/rns_plans.h"

namespace stampede::engine::gpu {

RnsKernels HopperRnsKernels() { return CompileRns<CudaTarget<HopperWarp, 227>, kHopperPlans>(); }

}  // namespace stampede::engine::gpu
