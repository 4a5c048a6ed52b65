#include "server/byte_budget.h"

#include <gtest/gtest.h>

namespace stampede {
namespace {

constexpr CallerId kCaller = 1;
constexpr int64_t kRequest = 60'000;

TEST(ByteBudgetTest, CallerNearItsShareIsRefusedBeforeItsReplyIsKnown) {
  ByteBudget budget;
  const ByteBudget::Lease most(budget, kCaller,
                               (ByteBudget::kBytes - kMaxReplyBytes - kRequest) / 2);
  EXPECT_TRUE(budget.MayHaveRoom(kCaller, kRequest));

  const ByteBudget::Lease more(budget, kCaller, 1);
  EXPECT_FALSE(budget.MayHaveRoom(kCaller, kRequest));
  EXPECT_TRUE(budget.HasRoom(kCaller, kRequest));
}

TEST(ByteBudgetTest, SmallCallerKeepsItsAllowanceWhenNothingIsFree) {
  ByteBudget budget;
  const ByteBudget::Lease own(budget, kCaller, 1);
  CallerId other = kCaller + 1;
  while (!budget.HasRoom(other, ByteBudget::kBytes + 1)) ++other;  // It has an account of its own.
  const ByteBudget::Lease all(budget, other, ByteBudget::kBytes + ByteBudget::kReserve);

  EXPECT_TRUE(budget.MayHaveRoom(kCaller, ByteBudget::kAllowance - 1));
  EXPECT_FALSE(budget.MayHaveRoom(kCaller, ByteBudget::kAllowance));
}

}  // namespace
}  // namespace stampede
