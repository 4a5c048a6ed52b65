#include <gtest/gtest.h>

#include "cpu/arithmetic/emulated_ifma.h"
#include "cpu/arithmetic/plans.h"
#include "engine/device/host_device.h"
#include "tests/engine_contract/chain_contract.h"

namespace stampede::engine {
namespace {

TEST(CpuChainTest, Simd2GivesOpenSslsResults) {
  ExpectOpenSslsResults(*NewHostDevice(), CompileChain<HostTarget, PairPlan<VectorPair>, 32>());
}

TEST(CpuChainTest, IfmaGivesOpenSslsResults) {
  ExpectOpenSslsResults(*NewHostDevice(), EmulatedIfmaChain());
}

}  // namespace
}  // namespace stampede::engine
