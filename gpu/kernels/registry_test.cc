#include "gpu/kernels/registry.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <string_view>
#include <utility>

namespace stampede::engine::gpu {
namespace {

Card Sm(int compute_capability, size_t shared_kib = 227) {
  return {compute_capability, shared_kib * 1024};
}

size_t MostSharedKiB(const Arithmetic& arithmetic) {
  size_t most = 0;
  for (const SizedArithmetic& size : arithmetic.sizes) {
    const KernelSet& kernels = size.kernels;
    most = std::max({most, kernels.one_key_power.shared_bytes, kernels.any_key_power.shared_bytes,
                     kernels.finish.shared_bytes});
  }
  return (most + 1023) / 1024;
}

TEST(ChooseArithmeticTest, ThePortablePlanFillsTheSharedMemoryThatTheCardOrTheNameAllows) {
  const auto fills = [](size_t kib) {
    return testing::AllOf(testing::Gt(kib - 10), testing::Le(kib));
  };
  for (const auto& [sm, kib] : {std::pair(80, 163), {86, 99}, {89, 99}, {100, 227}, {120, 99}}) {
    EXPECT_THAT(MostSharedKiB(*ChooseArithmetic("", Sm(sm, kib))), fills(kib)) << sm;
  }
  EXPECT_THAT(MostSharedKiB(*ChooseArithmetic("rns-portable-99", Sm(90))), fills(99));
  EXPECT_THAT(MostSharedKiB(*ChooseArithmetic("rns-portable-163", Sm(90))), fills(163));
  EXPECT_THAT(MostSharedKiB(*ChooseArithmetic("rns-portable-163", Sm(89, 99))), fills(99));
}

TEST(ChooseArithmeticTest, DefaultsToTheCardsFastest) {
  EXPECT_EQ(ChooseArithmetic("", Sm(75))->name, "two-pass");
  EXPECT_EQ(ChooseArithmetic("", Sm(80))->name, "rns-portable");
  EXPECT_EQ(ChooseArithmetic("", Sm(90))->name, "rns");
  EXPECT_EQ(ChooseArithmetic("", Sm(100))->name, "rns-portable");
}

TEST(ChooseArithmeticTest, HopperRunsEachByItsName) {
  EXPECT_EQ(ArithmeticNames().size(), 11);
  for (const std::string_view name : ArithmeticNames()) {
    EXPECT_EQ(ChooseArithmetic(name, Sm(90))->name, name);
  }
}

TEST(ChooseArithmeticTest, ListsWhatTheCardCanRunInstead) {
  EXPECT_EQ(ChooseArithmetic("rns", Sm(75)).status(),
            absl::FailedPreconditionError(
                "rns needs sm_80 or later, and this GPU is sm_75; it can run two-pass, "
                "two-pass-16, dpf, dpf-wide, warp, barrett, barrett-fft"));
  EXPECT_EQ(ChooseArithmetic("abacus\n", Sm(80)).status(),
            absl::InvalidArgumentError(
                "the GPU has no arithmetic \"abacus\\n\"; it can run rns, rns-portable, "
                "rns-portable-163, rns-portable-99, two-pass, "
                "two-pass-16, dpf, dpf-wide, warp, barrett, barrett-fft"));
}

TEST(ChooseArithmeticTest, SaysThatACardIsTooOld) {
  EXPECT_EQ(
      ChooseArithmetic("", Sm(70)).status(),
      absl::FailedPreconditionError("the kernels need sm_75 or later, and this GPU is sm_70"));
}

}  // namespace
}  // namespace stampede::engine::gpu
