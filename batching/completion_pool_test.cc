#include "batching/completion_pool.h"

#include <gtest/gtest.h>

#include <deque>
#include <string>
#include <vector>

namespace stampede {
namespace {

TEST(CompletionPoolTest, SinglesAndBatchesTakeTurns) {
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
  add(4, 1024, 'B');
  add(17, 1, 's');
  CompletionPool(1).Post(finished);
  EXPECT_EQ(order, std::string(16, 's') + "BsBBB");
}

}  // namespace
}  // namespace stampede
