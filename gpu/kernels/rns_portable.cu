#include "gpu/device/cuda_target.cuh"
#include "gpu/kernels/rns_plans.h"

namespace stampede::engine::gpu {

RnsKernels PortableRnsKernelsIn99KiB() { return CompileRns<CudaTarget<Warp, 99>, kPlansIn99KiB>(); }

RnsKernels PortableRnsKernelsIn163KiB() {
  return CompileRns<CudaTarget<Warp, 163>, kPlansIn163KiB>();
}

RnsKernels PortableRnsKernelsIn227KiB() {
  return CompileRns<CudaTarget<Warp, 227>, kPlansIn227KiB>();
}

}  // namespace stampede::engine::gpu
