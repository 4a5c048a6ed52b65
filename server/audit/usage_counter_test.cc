#include "server/audit/usage_counter.h"

#include <gmock/gmock.h>

#include <thread>
#include <vector>

namespace stampede {
namespace {

using Rows = UsageCounter::Rows;
using Tallies = std::vector<KeyTally>;

TEST(UsageCounterTest, LosesNothingWhileThreadsAddAndTake) {
  UsageCounter counter;
  uint64_t ok = 0;
  const auto sum = [&](const Rows& rows) {
    for (const auto& [names, counts] : rows) ok += counts.ok;
  };
  std::vector<std::jthread> threads(20);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 1000; ++i) counter.Add("me", "sign", Tallies{{"a", 1}, {"b", 2}});
    });
    sum(counter.TakeNew());
    sum(counter.TakeAll());
  }
  threads.clear();
  sum(counter.TakeAll());
  EXPECT_EQ(ok, 20 * 1000 * 3);
}

TEST(UsageCounterTest, ARowIsNewOnceWhicheverThreadsAddToIt) {
  UsageCounter counter;
  const auto add = [&] { counter.Add("me", "sign", Tallies{{"a", 2, 1}}); };
  const Rows one_call = {{{"me", "sign", "a"}, {2, 1}}};
  add();
  EXPECT_EQ(counter.TakeNew(), one_call);
  std::thread(add).join();
  EXPECT_EQ(counter.TakeNew(), Rows());
  EXPECT_EQ(counter.TakeAll(), one_call);
  add();
  EXPECT_EQ(counter.TakeNew(), one_call);
  EXPECT_EQ(counter.TakeAll(), Rows());
}

}  // namespace
}  // namespace stampede
