#include "gpu/device/cuda_target.cuh"
#include "gpu/experiments/chains.h"
#include "gpu/kernels/positional_plans.h"

namespace stampede::engine::gpu {
namespace {

using Target = CudaTarget<Warp, 64>;

template <int... kLimbs>
std::vector<Chain> BothWidths() {
  return {CompileChain<Target, TwoPassPlan<32>, kLimbs>()...,
          CompileChain<Target, TwoPassPlan<16>, kLimbs>()...};
}

}  // namespace

std::vector<Chain> CudaTwoPassChains() { return BothWidths<4, 8, 12, 16>(); }

std::vector<Chain> CudaBarrettChains() {
  return {CompileChain<Target, BarrettPlan, 8>(),     CompileChain<Target, BarrettPlan, 16>(),
          CompileChain<Target, BarrettPlan, 32>(),    CompileChain<Target, BarrettPlan, 64>(),
          CompileChain<Target, BarrettFftPlan, 32>(), CompileChain<Target, BarrettFftPlan, 64>()};
}

std::vector<Chain> CudaOtherChains() {
  return {CompileChain<Target, TwoPassPlan<32>, 48>(), CompileChain<Target, DpfPlan<false>, 32>(),
          CompileChain<Target, WarpPlan, 32>()};
}

}  // namespace stampede::engine::gpu
