// The engines' contract for each arithmetic without tensor cores: on the host, and on any GPU.
#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "engine/device/device_engine.h"
#include "engine/device/host_device.h"
#include "engine/positional/positional_arithmetic.h"
#include "gpu/gpu_engine.h"
#include "gpu/tests/emulated_positional.h"
#include "tests/engine_contract/engine_contract.h"

namespace stampede {
namespace {

using Made = absl::StatusOr<std::unique_ptr<Engine>>;

Made OnHost(const engine::PositionalKernels& kernels) {
  return engine::CreateDeviceEngine(engine::NewHostDevice(), engine::PositionalArithmetic(kernels));
}

Made OnGpu(const engine::PositionalKernels& kernels) {
  auto engines =
      engine::gpu::CreateEngines({.arithmetic = std::string(kernels.name), .devices = {0}});
  if (!engines.ok()) return engines.status();
  return std::move(engines->front());
}

std::vector<EngineFactory> Factories(Made (*make)(const engine::PositionalKernels&)) {
  std::vector<EngineFactory> factories;
  for (const engine::PositionalKernels& kernels : engine::gpu::EmulatedPositionalKernels()) {
    factories.emplace_back([=] { return make(kernels); });
  }
  return factories;
}

std::string NameOf(const testing::TestParamInfo<EngineFactory>& info) {
  return absl::StrReplaceAll(engine::gpu::EmulatedPositionalKernels()[info.index].name,
                             {{"-", "_"}});
}

INSTANTIATE_TEST_SUITE_P(Host, EngineContract, testing::ValuesIn(Factories(OnHost)), NameOf);
INSTANTIATE_TEST_SUITE_P(Gpu, EngineContract, testing::ValuesIn(Factories(OnGpu)), NameOf);

}  // namespace
}  // namespace stampede
