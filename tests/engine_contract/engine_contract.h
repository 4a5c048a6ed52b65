#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "engine/engine.h"

namespace stampede {

// Called once for each test. UNAVAILABLE skips the test, with the message as its reason.
using EngineFactory = std::function<absl::StatusOr<std::unique_ptr<Engine>>()>;

// What every Engine must do. An engine's own test instantiates it:
//
//   INSTANTIATE_TEST_SUITE_P(Cpu, EngineContract, testing::Values(EngineFactory(NewCpuEngine)));
class EngineContract : public testing::TestWithParam<EngineFactory> {
 protected:
  void SetUp() override;

  Engine& engine() { return *engine_; }

 private:
  std::unique_ptr<Engine> engine_;
};

}  // namespace stampede
