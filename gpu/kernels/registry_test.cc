#include "gpu/kernels/registry.h"

#include <gtest/gtest.h>

#include <string_view>

namespace stampede::engine::gpu {
namespace {

TEST(ChooseArithmeticTest, DefaultsToTheCardsFastest) {
  EXPECT_EQ(ChooseArithmetic("", 75)->name, "two-pass");
  EXPECT_EQ(ChooseArithmetic("", 80)->name, "rns-portable");
  EXPECT_EQ(ChooseArithmetic("", 90)->name, "rns");
  EXPECT_EQ(ChooseArithmetic("", 100)->name, "rns-portable");
}

TEST(ChooseArithmeticTest, HopperRunsEachByItsName) {
  EXPECT_EQ(ArithmeticNames().size(), 9);
  for (const std::string_view name : ArithmeticNames()) {
    EXPECT_EQ(ChooseArithmetic(name, 90)->name, name);
  }
}

TEST(ChooseArithmeticTest, ListsWhatTheCardCanRunInstead) {
  EXPECT_EQ(ChooseArithmetic("rns", 75).status(),
            absl::FailedPreconditionError(
                "rns needs sm_80 or later, and this GPU is sm_75; it can run two-pass, "
                "two-pass-16, dpf, dpf-wide, warp, barrett, barrett-fft"));
  EXPECT_EQ(ChooseArithmetic("abacus\n", 80).status(),
            absl::InvalidArgumentError(
                "the GPU has no arithmetic \"abacus\\n\"; it can run rns, rns-portable, two-pass, "
                "two-pass-16, dpf, dpf-wide, warp, barrett, barrett-fft"));
}

TEST(ChooseArithmeticTest, SaysThatACardIsTooOld) {
  EXPECT_EQ(
      ChooseArithmetic("", 70).status(),
      absl::FailedPreconditionError("the kernels need sm_75 or later, and this GPU is sm_70"));
}

}  // namespace
}  // namespace stampede::engine::gpu
