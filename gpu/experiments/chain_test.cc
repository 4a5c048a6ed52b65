#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "engine/device/host_device.h"
#include "gpu/device/cuda_device.h"
#include "gpu/experiments/chains.h"
#include "gpu/kernels/positional_plans.h"
#include "tests/engine_contract/chain_contract.h"

namespace stampede::engine::gpu {
namespace {

class HostChainTest : public testing::TestWithParam<Chain> {};

TEST_P(HostChainTest, GivesOpenSslsResults) { ExpectOpenSslsResults(*NewHostDevice(), GetParam()); }

// Each method in the shape with the least room, or with the most pieces.
INSTANTIATE_TEST_SUITE_P(Methods, HostChainTest,
                         testing::Values(CompileChain<HostTarget, TwoPassPlan<32>, 4>(),
                                         CompileChain<HostTarget, TwoPassPlan<32>, 48>(),
                                         CompileChain<HostTarget, TwoPassPlan<16>, 12>(),
                                         CompileChain<HostTarget, TwoPassPlan<16>, 32>(),
                                         CompileChain<HostTarget, DpfPlan<false>, 32>(),
                                         CompileChain<HostTarget, DpfPlan<true>, 48>(),
                                         CompileChain<HostTarget, WarpPlan, 32>(),
                                         CompileChain<HostTarget, BarrettPlan, 8>(),
                                         CompileChain<HostTarget, BarrettFftPlan, 64>()),
                         [](const auto& info) {
                           return absl::StrCat(
                               absl::StrReplaceAll(info.param.arithmetic, {{"-", "_"}}), "_of_",
                               32 * info.param.limbs);
                         });

TEST(GpuChainTest, GivesOpenSslsResults) {
  const absl::StatusOr<int> count = CountCudaDevices();
  if (absl::IsUnavailable(count.status())) GTEST_SKIP() << count.status().message();
  const CudaDevice gpu = OpenCudaDevice(0).value();
  for (const auto& chains : {CudaTwoPassChains(), CudaBarrettChains(), CudaOtherChains()}) {
    for (const Chain& chain : chains) ExpectOpenSslsResults(*gpu.device, chain);
  }
}

}  // namespace
}  // namespace stampede::engine::gpu
