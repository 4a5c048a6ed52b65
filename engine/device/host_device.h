// A Device that runs kernels on the host: the CPU's arithmetics, and in tests the GPU's own source,
// where it says nothing of PTX, streams or speed.
#pragma once

#include <memory>

#include "engine/device/device.h"
#include "engine/lanes/host_block.h"
#include "engine/pipeline/batch.h"
#include "engine/pipeline/kernel.h"

namespace stampede::engine {

using HostEntry = void (*)(int block, void* shared, const BatchArguments&);

struct HostTarget {
  template <int /*kWarps*/, int kLanes>
  using Block = HostBlock<kLanes>;

  template <class Body>
  static Kernel Compile() {
    const HostEntry entry = [](int block, void* shared, const BatchArguments& batch) {
      Body::RunBlock({block, shared}, batch);
    };
    return DescribeKernel<Body>(reinterpret_cast<const void*>(entry));
  }
};

// Its kernels come from HostTarget. Work runs at once, on the caller's thread.
std::unique_ptr<Device> NewHostDevice();

}  // namespace stampede::engine
