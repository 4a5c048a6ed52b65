#pragma once

#include <cstddef>

#include "engine/pipeline/batch.h"
#include "engine/pipeline/kernel.h"
#include "gpu/lanes/cuda_block.cuh"

namespace stampede::engine::gpu {

#ifdef __CUDACC__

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

#else

// Where the build's --gpu leaves a file out, its kernels keep their names and have no entry.
struct Warp {
  static constexpr int kLanes = 32;
  template <class T>
  struct PerLane {
    T mine;
  };
};
using HopperWarp = Warp;

template <class, size_t>
struct CudaTarget {
  template <int kWarps, int /*kHostLanes*/>
  struct Block {
    using Team = Warp;
    static constexpr int kTeams = kWarps, kThreads = kWarps * Team::kLanes, kTeamsInStep = 1;
  };

  template <class Body>
  static Kernel Compile() {
    return DescribeKernel<Body>(nullptr);
  }
};

#endif

}  // namespace stampede::engine::gpu
