#include "client/load/tally.h"

#include <gtest/gtest.h>

namespace stampede {
namespace {

using namespace std::chrono_literals;

constexpr Window kWindow = {LoadClock::time_point(2s), LoadClock::time_point(12s)};

TEST(TallyTest, RateTakesRepliesThatArriveInTheWindow) {
  LoadTally tally;
  const LoadClock::time_point start(1s);
  tally.AddSuccesses(kWindow, start, kWindow.begin - 1ns, 1);
  tally.AddSuccesses(kWindow, start, kWindow.begin, 10);
  tally.AddSuccesses(kWindow, start, kWindow.end - 1ns, 100);
  tally.AddSuccesses(kWindow, start, kWindow.end, 1000);
  EXPECT_EQ(tally.succeeded, 110);
}

TEST(TallyTest, LatencyTakesCallsThatStartInTheWindowHoweverLateTheyEnd) {
  LoadTally tally;
  tally.AddSuccesses(kWindow, kWindow.begin - 1ns, kWindow.end + 1h, 1);
  tally.AddSuccesses(kWindow, kWindow.begin, kWindow.begin + 1ms, 1);
  tally.AddSuccesses(kWindow, kWindow.end - 1s, kWindow.end + 4s, 1);
  tally.AddSuccesses(kWindow, kWindow.begin, kWindow.end + 1h, /*items=*/0);
  EXPECT_EQ(tally.latency.count(), 2);
  EXPECT_EQ(tally.latency.Percentile(1000), 5s);
}

TEST(TallyTest, FailedCallsAreTimedApart) {
  LoadTally tally, sum;
  tally.TimeFailedCall(kWindow, kWindow.begin - 1ns, kWindow.end);
  tally.TimeFailedCall(kWindow, kWindow.begin, kWindow.begin + 5s);
  sum.Merge(tally);
  EXPECT_EQ(sum.failure_latency.Percentile(1000), 5s);
  EXPECT_EQ(sum.latency.count(), 0);
}

TEST(TallyTest, FailuresCountFromTheEndOfTheWarmUp) {
  const Failure failure = {absl::StatusCode::kUnavailable, "DRAINING"};
  LoadTally tally;
  tally.AddFailures(kWindow, kWindow.begin - 1ns, failure, 1);
  tally.AddFailures(kWindow, kWindow.begin, failure, 10);
  LoadTally late;
  late.AddFailures(kWindow, kWindow.end + 1h, failure, 100);
  tally.Merge(late);
  EXPECT_EQ(tally.failures[failure], 110);
  EXPECT_EQ(tally.failed(), 110);
}

}  // namespace
}  // namespace stampede
