#include "gpu/device/cuda_target.cuh"
#include "gpu/kernels/rns_plans.h"

namespace stampede::engine::gpu {

std::array<KernelSet, 3> PortableRnsKernels() {
  return CompileRns<CudaTarget<Warp, 99>, kPortablePlans>();
}

}  // namespace stampede::engine::gpu
