#include "cpu/vector_engine.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <initializer_list>
#include <memory>
#include <vector>

#include "cpu/arithmetic/emulated_ifma.h"
#include "cpu/arithmetic/kernels.h"
#include "cpu/registry.h"
#include "engine/device/host_device.h"
#include "rsa/test_keys.h"
#include "tests/engine_contract/engine_contract.h"

namespace stampede {
namespace {

using ::testing::ElementsAre;

using Made = absl::StatusOr<std::unique_ptr<Engine>>;

Made Simd2() { return CreateCpuEngine("simd2"); }
Made Scalar32() { return CreateCpuEngine("scalar32"); }
Made EmulatedIfma() { return NewVectorEngine(EmulatedIfmaKernels(), {.speed = 3}); }
Made Ifma() {
  if (!Processor::This().has_ifma) return absl::UnavailableError("the processor has no IFMA");
  return CreateCpuEngine("ifma");
}

constexpr std::array kNames = {"Simd2", "Scalar32", "EmulatedIfma", "Ifma"};

INSTANTIATE_TEST_SUITE_P(Vector, EngineContract,
                         testing::ValuesIn(std::vector<EngineFactory>{Simd2, Scalar32, EmulatedIfma,
                                                                      Ifma}),
                         [](const auto& info) { return kNames[info.index]; });

// With a pipeline that fails every check, as it leaves out the exponentiation.
std::vector<bool> VerifiedBesideABrokenPipeline(std::initializer_list<Way> ways) {
  engine::PositionalKernels kernels = Simd2Kernels();
  const engine::HostEntry idle = [](int /*block*/, void* shared,
                                    const engine::BatchArguments& /*batch*/) {
    Wipe(shared, Simd2Kernels().sizes[0].kernels.any_key_power.shared_bytes);
  };
  kernels.sizes[0].kernels.any_key_power.entry = reinterpret_cast<const void*>(idle);
  const auto engine = NewVectorEngine(kernels, {.smallest_batch = 2});
  const auto key = TestKey(1024, 1024);
  const auto resident = engine->Load(*key).value();
  const Bytes input = TestInput(key->public_key(), 0);
  std::vector<Bytes> outputs;
  std::vector<Operation> batch;
  for (const Way way : ways) {
    uint8_t* output = outputs.emplace_back(input.size()).data();
    batch.push_back({.key = resident.get(), .input = input.data(), .output = output, .way = way});
  }
  EXPECT_EQ(engine->Run(batch), absl::OkStatus());
  std::vector<bool> verified(batch.size());
  for (size_t i = 0; i < batch.size(); ++i) verified[i] = batch[i].verified;
  return verified;
}

TEST(VectorEngineTest, ABatchRunsOnThePipelineAndALoneOperationOnOpenSsl) {
  EXPECT_THAT(VerifiedBesideABrokenPipeline({Way::kFastest, Way::kFastest}),
              ElementsAre(false, false));
  EXPECT_THAT(VerifiedBesideABrokenPipeline({Way::kFastest}), ElementsAre(true));
}

TEST(VectorEngineTest, ARetryAvoidsThePipeline) {
  EXPECT_THAT(VerifiedBesideABrokenPipeline({Way::kFastest, Way::kIndependent}),
              ElementsAre(true, true));
}

TEST(VectorEngineTest, ALoneSelfTestReachesThePipeline) {
  EXPECT_THAT(VerifiedBesideABrokenPipeline({Way::kBoth}), ElementsAre(false));
}

TEST(CpuRegistryTest, DefaultsToIfmaOnlyWhereTheProcessorHasIt) {
  EXPECT_EQ(CreateCpuEngine("", {.has_ifma = true}).value()->info().arithmetic, "ifma");
  EXPECT_EQ(CreateCpuEngine("", {.has_ifma = false}).value()->info().arithmetic, "openssl");
}

TEST(CpuRegistryTest, EveryNameGivesItsArithmetic) {
  EXPECT_THAT(CpuArithmeticNames(), ElementsAre("openssl", "ifma", "simd2", "scalar32"));
  for (const std::string& name : CpuArithmeticNames()) {
    EXPECT_EQ(CreateCpuEngine(name, {.has_ifma = true}).value()->info().arithmetic, name);
  }
}

TEST(CpuRegistryTest, ListsWhatAProcessorCanRunInstead) {
  EXPECT_EQ(CreateCpuEngine("ifma", {.has_ifma = false}).status(),
            absl::FailedPreconditionError("this processor cannot run the arithmetic \"ifma\"; it "
                                          "can run openssl, simd2, scalar32"));
}

TEST(VectorEngineTest, IfmasBatchesFillItsLanes) {
  const auto engine = CreateCpuEngine("ifma", {.has_ifma = true}).value();
  for (const SizeClass size : {SizeClass::kRsa2048, SizeClass::kRsa3072, SizeClass::kRsa4096}) {
    EXPECT_EQ(engine->capacity(size).batch_size % 4, 0);
  }
}

}  // namespace
}  // namespace stampede
