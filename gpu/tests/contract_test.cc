#include <gtest/gtest.h>

#include <memory>
#include <utility>
#include <vector>

#include "engine/device/device_engine.h"
#include "gpu/tests/platforms.h"
#include "tests/engine_contract/engine_contract.h"

namespace stampede::engine::gpu {
namespace {

std::vector<EngineFactory> Factories() {
  std::vector<EngineFactory> factories;
  for (const Platform& platform : Platforms()) {
    factories.emplace_back([platform]() -> absl::StatusOr<std::unique_ptr<Engine>> {
      absl::StatusOr<Platform::Parts> parts = platform.Open();
      if (!parts.ok()) return parts.status();
      return CreateDeviceEngine(std::move(parts->device), std::move(parts->arithmetic));
    });
  }
  return factories;
}

}  // namespace
}  // namespace stampede::engine::gpu

namespace stampede {

INSTANTIATE_TEST_SUITE_P(Rns, EngineContract, testing::ValuesIn(engine::gpu::Factories()),
                         [](const auto& info) {
                           return engine::gpu::Platforms()[info.index].name;
                         });

}  // namespace stampede
