#include "server/core/jwt_queue.h"

#include <gmock/gmock.h>

#include <future>
#include <latch>

namespace stampede {
namespace {

constexpr ConnectionId kFlood = 1, kOther = 2;

TEST(JwtQueueTest, AFloodFillsOnlyItsShare) {
  JwtQueue queue;
  for (int i = 0; i < JwtQueue::kCapacity; ++i) ASSERT_TRUE(queue.TakePlace(kFlood));
  EXPECT_FALSE(queue.TakePlace(kFlood));
  for (int i = 0; i < JwtQueue::kCapacity / 2; ++i) ASSERT_TRUE(queue.TakePlace(kOther));
  EXPECT_FALSE(queue.TakePlace(kOther));
}

TEST(JwtQueueTest, AnotherConnectionPassesAFloodsBacklog) {
  constexpr int kThreads = 2, kBacklog = 100;
  std::latch held(kThreads), first_go(1), second_go(1), all(kBacklog);
  int flooded = 0;
  std::promise<int> flooded_before_other;
  JwtQueue queue;
  const auto add = [&](ConnectionId connection, auto done) {
    ASSERT_TRUE(queue.TakePlace(connection));
    queue.Run(connection, done);
  };

  for (std::latch* go : {&first_go, &second_go}) {
    add(kFlood, [&, go] { held.count_down(), go->wait(); });
  }
  held.wait();
  for (int i = 0; i < kBacklog; ++i) add(kFlood, [&] { ++flooded, all.count_down(); });
  add(kOther, [&] { flooded_before_other.set_value(flooded); });
  first_go.count_down();  // One thread alone, so that the order is known.
  EXPECT_EQ(flooded_before_other.get_future().get(), 1);
  all.wait();
  second_go.count_down();
}

}  // namespace
}  // namespace stampede
