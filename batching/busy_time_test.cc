#include "batching/busy_time.h"

#include <gtest/gtest.h>

#include <chrono>

namespace stampede {
namespace {

using namespace std::chrono_literals;

TEST(BusyTimeTest, ADeviceCountsByThePartThatItsBlocksFill) {
  const EngineCapacity capacity = {.at_once = 1000};
  BusyTime busy(/*concurrency=*/4);
  busy.Add(capacity, 250, Time(10s));
  EXPECT_EQ(busy.Until(Time(14s)), 1s);
  busy.Add(capacity, 3000, Time(14s));
  EXPECT_EQ(busy.Until(Time(16s)), 3s);
  busy.Add(capacity, -250, Time(16s));
  busy.Add(capacity, -3000, Time(16s));
  EXPECT_EQ(busy.Until(Time(1h)), 3s);
}

TEST(BusyTimeTest, ThreadsCountWhateverTheirBatchesHold) {
  const EngineCapacity capacity = {.at_once = 0};
  BusyTime busy(/*concurrency=*/4);
  for (const int blocks : {1, 8, 0}) busy.Add(capacity, blocks, Time(0s));
  EXPECT_EQ(busy.Until(Time(2s)), 1s);
}

}  // namespace
}  // namespace stampede
