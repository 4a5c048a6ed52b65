#include "batching/completion_pool.h"

#include <gtest/gtest.h>

#include <deque>
#include <string>
#include <vector>

namespace stampede {
namespace {

TEST(CompletionPoolTest, SinglesAndBatchesTakeTurnsOfEqualWork) {
  std::string order;
  std::deque<Job> jobs;
  std::vector<Job*> finished;
  const auto add = [&](int count, int blocks, char name) {
    for (int i = 0; i < count; ++i) {
      finished.push_back(&jobs.emplace_back(
          1, Time::max(), [] { return false; },
          [&order, name](JobOutcome /*outcome*/) { order += name; }));
      finished.back()->Reserve(blocks, 0);
    }
  };
  add(4, 497, 'B');  // Each is as much work as 32 singles.
  add(33, 1, 's');
  CompletionPool(1).Post(finished);
  EXPECT_EQ(order, "B" + std::string(32, 's') + "BsBB");
}

}  // namespace
}  // namespace stampede
