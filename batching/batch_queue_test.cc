#include "batching/batch_queue.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <map>

#include "batching/fakes.h"

namespace stampede {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;
using ::testing::SizeIs;
using namespace std::chrono_literals;

template <class T>
std::array<T, kSizeClasses> ByClass(T rsa2048, T others, T larger) {
  std::array<T, kSizeClasses> values = {};
  values.fill(others);
  values.front() = rsa2048, values.back() = larger;
  return values;
}

class BatchQueueTest : public testing::Test {
 protected:
  // The queue never looks inside a block, so the jobs need no keys.
  Job& Push(int blocks, CallerId caller = 1, Time deadline = Time::max(),
            SizeClass size_class = SizeClass::kRsa2048) {
    Job& job =
        jobs.emplace_back(caller, deadline, [this, caller] { return caller == gone; }, nullptr);
    queue.Push(size_class, {&job, storage.emplace_back(blocks)});
    return job;
  }

  static std::map<CallerId, int> BlocksByCaller(const Batch& batch) {
    std::map<CallerId, int> blocks;
    for (const Slice& slice : batch.slices) blocks[slice.job->caller()] += slice.size();
    return blocks;
  }

  // Pops batches until they have taken the engines `time`, and says how much each caller got.
  std::map<CallerId, int64_t> TimeByCaller(int64_t time) {
    std::map<CallerId, int64_t> times;
    while (time > 0) {
      const Batch batch = queue.PopReady().value();
      const int64_t block_time = queue.limits().block_time[static_cast<int>(batch.size_class)];
      for (const auto [caller, blocks] : BlocksByCaller(batch))
        times[caller] += blocks * block_time;
      time -= batch.size * block_time;
    }
    return times;
  }

  FakeClock clock;
  CallerId gone = 0;
  BatchQueue queue{{.batch_size = ByClass<int>(8, 4, 1),
                    .max_delay = 2ms,
                    .capacity = 64,
                    .block_time = ByClass<int64_t>(1, 2, 48)},
                   clock};
  std::deque<Job> jobs;
  std::deque<std::vector<Block>> storage;
};

TEST_F(BatchQueueTest, PartialBatchLeavesWhenItsOldestJobHasWaitedMaxDelay) {
  EXPECT_EQ(queue.NextReadyTime(), Time::max());
  Push(1);
  clock.Advance(1ms);
  Push(2, 2);
  EXPECT_EQ(queue.NextReadyTime(), clock.Now() + 1ms);

  clock.Advance(1ms - 1ns);
  EXPECT_FALSE(queue.PopReady());
  clock.Advance(1ns);
  const Batch batch = queue.PopReady().value();
  EXPECT_EQ(batch.size, 3);
  EXPECT_EQ(batch.departure, Departure::kDelay);
  EXPECT_EQ(batch.waited, 2ms);
  EXPECT_TRUE(queue.empty());
}

TEST_F(BatchQueueTest, FullBatchLeavesAtOnce) {
  Push(7);
  EXPECT_FALSE(queue.PopReady());
  Push(1);
  EXPECT_EQ(queue.NextReadyTime(), Time::min());
  const Batch batch = queue.PopReady().value();
  EXPECT_EQ(batch.size, 8);
  EXPECT_EQ(batch.departure, Departure::kFull);
}

TEST_F(BatchQueueTest, LargeJobSpansBatchesInOrderAndItsRestKeepsItsAge) {
  Push(1);
  clock.Advance(1ms);
  Push(9);
  clock.Advance(500us);
  EXPECT_EQ(queue.PopReady()->slices.back().blocks.data(), &storage[1][0]);
  EXPECT_EQ(queue.NextReadyTime(), clock.Now() + 1500us);

  clock.Advance(1500us);
  const Batch rest = queue.PopReady().value();
  EXPECT_EQ(rest.size, 2);
  EXPECT_EQ(rest.slices[0].blocks.data(), &storage[1][7]);
}

TEST_F(BatchQueueTest, SizeClassesDoNotMixAndTakeTurns) {
  Push(24);
  Push(8, 1, Time::max(), SizeClass::kRsa4096);
  std::vector<std::pair<SizeClass, int>> batches;
  while (const auto batch = queue.PopReady()) batches.emplace_back(batch->size_class, batch->size);
  EXPECT_THAT(batches, ElementsAre(Pair(SizeClass::kRsa2048, 8), Pair(SizeClass::kRsa4096, 4),
                                   Pair(SizeClass::kRsa2048, 8), Pair(SizeClass::kRsa4096, 4),
                                   Pair(SizeClass::kRsa2048, 8)));
}

TEST_F(BatchQueueTest, OneCallerMayFillIt) {
  Push(63);
  EXPECT_TRUE(queue.HasRoom(1));
  Push(1);
  EXPECT_FALSE(queue.HasRoom(1));
  queue.PopReady();
  EXPECT_TRUE(queue.HasRoom(1));
}

TEST_F(BatchQueueTest, AnotherCallerKeepsAnEqualPartBesideAHugeCall) {
  Push(2048, 1);
  Push(2048, 1, Time::max(), SizeClass::kRsa3072);
  EXPECT_TRUE(queue.HasRoom(2));
  Push(31, 2);
  EXPECT_TRUE(queue.HasRoom(2));
  Push(1, 2);
  EXPECT_FALSE(queue.HasRoom(2));
  queue.PopReady();
  EXPECT_TRUE(queue.HasRoom(2));
  EXPECT_FALSE(queue.HasRoom(1));
}

TEST_F(BatchQueueTest, ACrowdPastTheCapacityGetsOneCallEach) {
  for (CallerId caller = 1; caller <= 1000; ++caller) {
    ASSERT_TRUE(queue.HasRoom(caller));
    Push(1, caller);
  }
  for (CallerId caller = 1; caller <= 1000; ++caller) ASSERT_FALSE(queue.HasRoom(caller));
}

TEST_F(BatchQueueTest, CallersGetEqualTimeWhateverTheirKeys) {
  Push(100, 1, Time::max(), SizeClass::kLarger);
  Push(1000, 2);
  EXPECT_THAT(TimeByCaller(960), ElementsAre(Pair(1, 480), Pair(2, 480)));
}

TEST_F(BatchQueueTest, SeveralClassesEarnACallerNoMoreTime) {
  Push(1000, 1, Time::max(), SizeClass::kRsa3072);
  Push(1000, 1, Time::max(), SizeClass::kRsa4096);
  Push(1000, 2);
  EXPECT_THAT(TimeByCaller(960), ElementsAre(Pair(1, 480), Pair(2, 480)));
}

TEST_F(BatchQueueTest, ALateCallerHasSavedUpNothing) {
  Push(2000, 1);
  TimeByCaller(800);
  Push(100, 2, Time::max(), SizeClass::kLarger);
  // It starts level with the other's last batch of 8.
  EXPECT_THAT(TimeByCaller(952), ElementsAre(Pair(1, 472), Pair(2, 480)));
}

TEST_F(BatchQueueTest, SendingOneBlockAtATimeEarnsNoMoreTime) {
  Push(1000, 2);
  for (int i = 0; i < 10; ++i) {
    Push(1, 1, Time::max(), SizeClass::kLarger);
    EXPECT_THAT(TimeByCaller(96), ElementsAre(Pair(1, 48), Pair(2, 48)));
  }
}

TEST_F(BatchQueueTest, SingleCallGoesAheadOfAnotherCallersBacklog) {
  for (int i = 0; i < 5; ++i) Push(10, 1);
  Push(1, 2);
  EXPECT_THAT(BlocksByCaller(*queue.PopReady()), ElementsAre(Pair(1, 7), Pair(2, 1)));
}

TEST_F(BatchQueueTest, BulkCallersShareEachBatchEqually) {
  Push(30, 1);
  for (int i = 0; i < 30; ++i) Push(1, 2);
  EXPECT_THAT(BlocksByCaller(*queue.PopReady()), ElementsAre(Pair(1, 4), Pair(2, 4)));
}

TEST_F(BatchQueueTest, CallersWhoMissOneBatchAreFirstInTheNext) {
  for (CallerId caller = 1; caller <= 10; ++caller) Push(2, caller);
  EXPECT_FALSE(BlocksByCaller(*queue.PopReady()).contains(9));
  EXPECT_EQ(queue.PopReady()->slices[0].job->caller(), 9);
}

TEST_F(BatchQueueTest, DropsExpiredAndCancelledJobsAndFillsTheBatchFromTheRest) {
  const Job& expired = Push(3, 1, clock.Now() + 1ms);
  Push(20, 2);
  const Job& alive = Push(8, 1, clock.Now() + 1ms + 1ns);
  gone = 2;
  clock.Advance(1ms);

  const Batch batch = queue.PopReady().value();
  ASSERT_THAT(batch.expired, SizeIs(1));
  EXPECT_EQ(batch.expired[0].job, &expired);
  ASSERT_THAT(batch.cancelled, SizeIs(1));
  EXPECT_EQ(batch.cancelled[0].size(), 20);
  for (const Slice& slice : batch.slices) EXPECT_EQ(slice.job, &alive);
  EXPECT_EQ(batch.size, 8);
  EXPECT_TRUE(queue.empty());
}

TEST_F(BatchQueueTest, StopDelayingReleasesAPartialBatch) {
  Push(3);
  queue.StopDelaying();
  const Batch batch = queue.PopReady(2).value();
  EXPECT_EQ(batch.size, 2);
  EXPECT_EQ(batch.departure, Departure::kImmediate);
  EXPECT_THAT(queue.TakeAll(), SizeIs(1));
  EXPECT_TRUE(queue.empty());
}

}  // namespace
}  // namespace stampede
