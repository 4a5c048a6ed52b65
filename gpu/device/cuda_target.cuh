#pragma once

#include <cstddef>

#include "engine/pipeline/batch.h"
#include "engine/pipeline/kernel.h"
#include "gpu/lanes/cuda_block.cuh"

namespace stampede::gpu {

template <class Body>
__global__ void __launch_bounds__(Body::Ring::Block::kThreads, 1)
    CudaEntry(const __grid_constant__ BatchArguments batch) {
  Body::RunBlock({}, batch);
}

// Compiles kernels for cards that give a block at least kSharedKiB of shared memory.
template <class Team, size_t kSharedKiB>
struct CudaTarget {
  template <int kWarps, int /*kHostLanes*/>
  using Block = CudaBlock<Team, kWarps>;

  template <class Body>
  static Kernel Compile() {
    static_assert(sizeof(typename Body::Ring::Shared) <= kSharedKiB * 1024);
    return DescribeKernel<Body>(reinterpret_cast<const void*>(&CudaEntry<Body>));
  }
};

}  // namespace stampede::gpu
