#include <gtest/gtest.h>
#include <malloc.h>

#include <atomic>
#include <cstdint>
#include <memory>

namespace stampede {
namespace {

TEST(QuotaCountersTest, TheEmptyArrayThatGrpcMakesHoldsItsThreeCounters) {
  const volatile size_t registered = 0;
  const auto counters = std::make_unique<std::atomic<uint64_t>[]>(registered);
  EXPECT_GE(malloc_usable_size(counters.get()), 3 * sizeof(uint64_t));
}

}  // namespace
}  // namespace stampede
