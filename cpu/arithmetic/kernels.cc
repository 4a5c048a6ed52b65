#include "cpu/arithmetic/kernels.h"

#include "cpu/arithmetic/plans.h"
#include "engine/device/host_device.h"

namespace stampede {

using engine::CompilePositional, engine::HostTarget, engine::PositionalKernels;

PositionalKernels Simd2Kernels() { return CompilePositional<HostTarget, PairPlan<VectorPair>>(); }

PositionalKernels Scalar32Kernels() {
  return CompilePositional<HostTarget, PairPlan<ScalarPair>>();
}

PositionalKernels IfmaKernels() {
  return CompilePositional<HostTarget, IfmaPlan<ifma::NativeProducts>>();
}

}  // namespace stampede
