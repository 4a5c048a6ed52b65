#include "batching/background_pool.h"

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <latch>
#include <string>

namespace stampede {
namespace {

TEST(BackgroundPoolTest, CallersTakeTurnsAndEachOnesTasksGoInOrder) {
  std::string steps;
  const auto task = [&](char name, int count) {
    return [&steps, name, count]() mutable {
      steps += name;
      return --count > 0;
    };
  };
  std::latch all_posted(1);
  {
    BackgroundPool pool(1);
    pool.Post(0, [&] { return all_posted.wait(), false; });
    pool.Post(1, task('a', 3));
    pool.Post(1, task('b', 2));
    pool.Post(2, task('x', 2));
    all_posted.count_down();
  }
  EXPECT_EQ(steps, "axaxabb");
}

TEST(BackgroundPoolTest, ADrainWaitsForTasksOrTellsThemToStop) {
  BackgroundPool pool(1);
  int steps = 0;
  pool.Post(0, [&] { return ++steps < 1000; });
  EXPECT_TRUE(pool.Drain(Clock().Now() + std::chrono::minutes(1)));
  EXPECT_EQ(steps, 1000);
  pool.Post(0, [&] { return !pool.out_of_time(); });
  EXPECT_FALSE(pool.Drain(Clock().Now()));
}

TEST(BackgroundPoolTest, ItsThreadsAloneGiveWay) {
  const int own = getpriority(PRIO_PROCESS, 0);
  int pools = own;
  BackgroundPool(1).Post(0, [&] { return pools = getpriority(PRIO_PROCESS, 0), false; });
  EXPECT_EQ(pools, std::min(own + 10, 19));
  EXPECT_EQ(getpriority(PRIO_PROCESS, 0), own);
}

}  // namespace
}  // namespace stampede
