#include "server/core/quotas.h"

#include <gtest/gtest.h>

#include "server/core/errors.h"

namespace stampede {
namespace {

using namespace std::chrono_literals;

class QuotasTest : public testing::Test {
 protected:
  // Zero if it passes.
  std::chrono::milliseconds Wait(size_t items, const char* identity = "a") {
    const Grants grants(identity, {}, absl::InfiniteFuture(), {identity, rate});
    return RetryAfterOf(quotas_.Spend(grants, items, now)).value_or(0ms);
  }

  uint32_t rate = 100;
  Time now = Time() + 1h;

 private:
  Quotas quotas_;
};

TEST_F(QuotasTest, ASecondsBurstPassesAndThenTheRate) {
  EXPECT_EQ(Wait(60), 0ms);
  EXPECT_EQ(Wait(41), 10ms);
  EXPECT_EQ(Wait(40), 0ms);
  EXPECT_EQ(Wait(100, "b"), 0ms);
  now += 10ms - 1ns;
  EXPECT_EQ(Wait(1), 1ms);
  now += 1ns;
  EXPECT_EQ(Wait(1), 0ms);
  now += 1h;  // A rest saves up no more than the burst.
  EXPECT_EQ(Wait(100), 0ms);
  EXPECT_EQ(Wait(1), 10ms);
}

TEST_F(QuotasTest, ABatchLargerThanTheBurstPassesAndIsPaidOff) {
  EXPECT_EQ(Wait(99), 0ms);
  EXPECT_EQ(Wait(500), 0ms);
  EXPECT_EQ(Wait(500), 5s);
  EXPECT_EQ(Wait(1), 5s);  // No longer, or the batch would be refused on its headers.
  now += 5s;
  EXPECT_EQ(Wait(500), 0ms);
  rate = 1000;
  EXPECT_EQ(Wait(1), 0ms);
}

}  // namespace
}  // namespace stampede
