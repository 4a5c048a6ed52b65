#include "batching/dispatcher.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <future>

#include "batching/fakes.h"
#include "rsa/test_keys.h"

namespace stampede {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::UnorderedElementsAre;
using namespace std::chrono_literals;

struct Counts final : DispatchObserver {
  void OnBatch(const BatchReport& report) override { failed_checks += report.failed_checks; }
  void OnDropped(int expired_blocks, int cancelled_blocks) override {
    expired += expired_blocks;
    cancelled += cancelled_blocks;
  }
  void OnEngineLost(int engine_index, const absl::Status& /*cause*/) override {
    lost_engine = engine_index;
  }

  std::atomic<int> failed_checks = 0, expired = 0, cancelled = 0, lost_engine = -1;
};

using Keys = std::vector<const KeyHandle*>;

// A job whose block i is filled with the byte i + 1. A second completion throws.
struct TestJob {
  explicit TestJob(const Keys& keys, Time deadline = Time::max(), CallerId caller = 1)
      : job(
            caller, deadline, [this] { return cancelled.load(); },
            [this](JobOutcome result) {
              // Moved first, since the waiter may destroy this job at once.
              std::promise<JobOutcome>(std::move(promise)).set_value(result);
            }) {
    job.Reserve(keys.size(), keys.size() * kMaxModulusSize);
    for (const KeyHandle* key : keys) {
      blocks.push_back(&job.Add(*key));
      std::ranges::fill(blocks.back()->bytes(), blocks.size());
      blocks.back()->bytes().front() = 0;  // Below the modulus.
    }
  }

  // Waits, expects every block to hold its result, and returns where each ran.
  std::vector<EngineKind> Engines() {
    EXPECT_EQ(outcome.get(), JobOutcome::kRan);
    std::vector<EngineKind> engines;
    for (const Block* block : blocks) {
      EXPECT_TRUE(block->verified);
      EXPECT_EQ(block->bytes().back(), static_cast<uint8_t>(engines.size() + 1));
      engines.push_back(block->engine);
    }
    return engines;
  }

  std::promise<JobOutcome> promise;
  std::future<JobOutcome> outcome = promise.get_future();
  std::atomic<bool> cancelled = false;
  Job job;
  std::vector<Block*> blocks;
};

constexpr EngineKind kCpu = EngineKind::kCpu, kGpu = EngineKind::kGpu;

// The clock stands still, so with a delay only full batches leave.
class DispatcherTest : public testing::Test {
 protected:
  void Start(const DispatchOptions& options, int gpu_count = 1, int gpu_concurrency = 1) {
    auto cpu_engine = std::make_unique<FakeEngine>(FakeEngine::Options{.concurrency = 2});
    cpu = cpu_engine.get();
    std::vector<std::unique_ptr<Engine>> gpu_engines;
    for (int i = 0; i < gpu_count; ++i) {
      gpus.push_back(new FakeEngine({.concurrency = gpu_concurrency, .takes_larger_keys = false}));
      gpu_engines.emplace_back(gpus.back());
    }
    engines.emplace(std::move(cpu_engine), std::move(gpu_engines));
    small = Load(1024, 1024);
    medium = Load(1100, 1000);
    large = Load(2050, 900);
    dispatcher.emplace(*engines, options, counts, clock);
  }

  const KeyHandle* Load(int p_bits, int q_bits) {
    return handles.emplace_back(KeyHandle::Load(TestKey(p_bits, q_bits), *engines).value()).get();
  }

  TestJob& Submit(const Keys& keys, Intake expected = Intake::kOpen, Time deadline = Time::max()) {
    TestJob& job = jobs.emplace_back(keys, deadline);
    EXPECT_EQ(dispatcher->Submit(job.job), expected);
    return job;
  }

  // Keeps the first GPU's only thread busy until Release.
  TestJob& OccupyGpu() {
    gpus[0]->Hold();
    TestJob& job = Submit(Keys(8, small));
    gpus[0]->AwaitBatches(1);
    return job;
  }

  FakeClock clock;
  Counts counts;
  FakeEngine* cpu = nullptr;
  std::vector<FakeEngine*> gpus;
  std::optional<EngineSet> engines;
  std::vector<std::shared_ptr<const KeyHandle>> handles;
  const KeyHandle *small = nullptr, *medium = nullptr, *large = nullptr;
  std::deque<TestJob> jobs;
  std::optional<Dispatcher> dispatcher;
};

TEST(RunWindowTest, IsFullAtItsOperationsInAnyMixOfClasses) {
  const EngineCapacity quick = {.window = 24}, slow = {.window = 7}, unknown;
  std::mutex mutex;
  std::unique_lock lock(mutex);
  RunWindow window;
  window.Enter(unknown, 1000);
  for (int i = 0; i < 6; ++i) window.Enter(slow, 1);
  window.Enter(quick, 3);
  window.AwaitRoom(lock);
  window.Enter(quick, 1);
  lock.unlock();

  const std::future<void> room = std::async(std::launch::async, [&] {
    std::unique_lock own(mutex);
    window.AwaitRoom(own);
  });
  EXPECT_EQ(room.wait_for(50ms), std::future_status::timeout);
  lock.lock();
  window.Leave(slow, 1);
  lock.unlock();
  room.wait();
}

TEST_F(DispatcherTest, JobSpansBatchesClassesAndEngines) {
  Start({.max_batch_delay = 0s});
  Keys keys(10, small);
  keys.insert(keys.begin() + 3, {large, medium});
  std::vector<EngineKind> expected(12, kGpu);
  expected[3] = kCpu;
  EXPECT_EQ(Submit(keys).Engines(), expected);
  EXPECT_THAT(gpus[0]->batch_sizes(), UnorderedElementsAre(8, 2, 1));
}

TEST_F(DispatcherTest, JobsShareABatchThatLeavesWhenFull) {
  Start({.max_batch_size = 3, .max_batch_delay = 1h}, 1, 4);
  for (int i = 0; i < 6; ++i) Submit({small});
  for (TestJob& job : jobs) job.Engines();
  EXPECT_THAT(gpus[0]->batch_sizes(), ElementsAre(3, 3));
}

TEST_F(DispatcherTest, PartialBatchLeavesAfterTheDelay) {
  Start({.max_batch_delay = 1ms}, 1, 4);
  Submit({small});
  Submit({small});
  clock.Advance(1ms);
  for (TestJob& job : jobs) job.Engines();
  EXPECT_THAT(gpus[0]->batch_sizes(), ElementsAre(2));
}

TEST_F(DispatcherTest, DefaultDelayAppliesOnlyWhileTheGpuHasWork) {
  Start({}, 1, 4);
  gpus[0]->Hold();
  Submit({small});
  gpus[0]->AwaitBatches(1);
  Submit({small});
  Submit({small});
  clock.Advance(200us);
  gpus[0]->AwaitBatches(2);
  gpus[0]->Release();
  for (TestJob& job : jobs) job.Engines();
  EXPECT_THAT(gpus[0]->batch_sizes(), ElementsAre(1, 2));
}

TEST_F(DispatcherTest, BatchesGrowWhileTheEngineIsBusy) {
  Start({.max_batch_delay = 0s});
  OccupyGpu();
  for (int i = 0; i < 7; ++i) Submit({small});
  gpus[0]->Release();
  for (TestJob& job : jobs) job.Engines();
  EXPECT_THAT(gpus[0]->batch_sizes(), ElementsAre(8, 7));
}

TEST_F(DispatcherTest, EveryGpuRunsSeveralBatchesAtOnce) {
  Start({}, 2, 2);
  for (FakeEngine* gpu : gpus) gpu->Hold();
  TestJob& job = Submit(Keys(32, small));
  for (FakeEngine* gpu : gpus) gpu->AwaitBatches(2);
  for (FakeEngine* gpu : gpus) gpu->Release();
  EXPECT_THAT(job.Engines(), Each(kGpu));
}

TEST_F(DispatcherTest, CpuAloneSpreadsAJobOverItsThreadsWithoutWaiting) {
  Start({}, 0);
  cpu->Hold();
  TestJob& job = Submit(Keys(4, small));
  cpu->AwaitBatches(2);
  cpu->Release();
  job.Engines();
  EXPECT_THAT(cpu->batch_sizes(), ElementsAre(2, 2));
}

TEST_F(DispatcherTest, CpuAloneHonoursADelayThatWasAskedFor) {
  Start({.max_batch_size = 4, .max_batch_delay = 1h}, 0);
  for (int i = 0; i < 4; ++i) Submit({small});
  for (TestJob& job : jobs) job.Engines();
  EXPECT_THAT(cpu->batch_sizes(), ElementsAre(4));
}

TEST_F(DispatcherTest, TrickleIsWhatTheIdleCpuThreadsTakeAtOneBlockEach) {
  Start({.max_batch_delay = 0s, .trickle_to_cpu = true});
  EXPECT_THAT(Submit(Keys(2, small)).Engines(), Each(kCpu));
  EXPECT_THAT(Submit(Keys(3, small)).Engines(), Each(kGpu));

  cpu->Hold();
  TestJob& trickle = Submit(Keys(2, small));
  EXPECT_THAT(Submit({small}).Engines(), Each(kGpu));
  cpu->Release();
  EXPECT_THAT(trickle.Engines(), Each(kCpu));
}

TEST_F(DispatcherTest, AfterAPauseALoneShortBlockRunsOnItsSubmittersThread) {
  Start({.max_batch_delay = 0s, .trickle_to_cpu = true});
  clock.Advance(10ms);
  TestJob& lone = Submit({small});
  EXPECT_EQ(lone.outcome.wait_for(0s), std::future_status::ready);
  EXPECT_THAT(lone.Engines(), Each(kCpu));

  cpu->Hold();  // Which would hold these submitters up too.
  TestJob& without_a_pause = Submit({small});
  cpu->Release();
  EXPECT_THAT(without_a_pause.Engines(), Each(kCpu));
  clock.Advance(10ms);
  cpu->Hold();
  TestJob& longer = Submit({medium});
  cpu->Release();
  EXPECT_THAT(longer.Engines(), Each(kCpu));
}

TEST_F(DispatcherTest, EveryCpuThreadMayRunBesideASubmitter) {
  Start({.max_batch_delay = 0s, .trickle_to_cpu = true});
  clock.Advance(10ms);
  cpu->Hold();
  TestJob lone({small});
  const std::jthread submitter([&] { EXPECT_EQ(dispatcher->Submit(lone.job), Intake::kOpen); });
  cpu->AwaitBatches(1);
  TestJob& batch = Submit(Keys(20, large));
  cpu->AwaitBatches(3);
  cpu->Release();
  EXPECT_THAT(batch.Engines(), Each(kCpu));
  EXPECT_THAT(lone.Engines(), Each(kCpu));
}

TEST_F(DispatcherTest, WhileHalfTheGpusThreadsRunAJobNeedsNoCompletionThread) {
  Start({.max_batch_delay = 0s, .completion_threads = 0}, /*gpu_count=*/2);
  for (FakeEngine* gpu : gpus) gpu->Hold();
  TestJob &first = Submit(Keys(8, small)), &second = Submit(Keys(8, small));
  for (FakeEngine* gpu : gpus) gpu->AwaitBatches(1);
  gpus[0]->Release();
  const auto is_done = [](TestJob& job) {
    return job.outcome.wait_for(1ms) == std::future_status::ready;
  };
  int tries = 15'000;
  while (!is_done(first) && !is_done(second) && tries > 0) --tries;
  EXPECT_GT(tries, 0);
  gpus[1]->Release();
}

TEST_F(DispatcherTest, NothingTricklesWhileTheGpuKeepsUpWithItsWork) {
  Start({.max_batch_delay = 0s, .trickle_to_cpu = true});
  OccupyGpu();
  TestJob& job = Submit({small});
  gpus[0]->Release();
  EXPECT_THAT(job.Engines(), Each(kGpu));
}

TEST_F(DispatcherTest, OtherCallersPassABacklogOnAShareOfTheCpu) {
  Start({.max_batch_delay = 0s, .trickle_to_cpu = true});
  const auto submit_as = [&](CallerId caller) -> TestJob& {
    TestJob& job = jobs.emplace_back(Keys{small}, Time::max(), caller);
    EXPECT_EQ(dispatcher->Submit(job.job), Intake::kOpen);
    return job;
  };
  OccupyGpu();
  cpu->Hold();
  Submit(Keys(7, small));
  TestJob& before_the_backlog = submit_as(2);
  TestJob& of_the_flood = submit_as(1);
  TestJob& passing = submit_as(3);
  TestJob& beyond_the_share = submit_as(4);
  cpu->Release();
  EXPECT_THAT(passing.Engines(), Each(kCpu));
  gpus[0]->Release();
  for (TestJob* job : {&before_the_backlog, &of_the_flood, &beyond_the_share}) {
    EXPECT_THAT(job->Engines(), Each(kGpu));
  }
}

TEST_F(DispatcherTest, AJobThatPassesABacklogNeedsNoCompletionThread) {
  Start({.max_batch_delay = 0s, .trickle_to_cpu = true, .completion_threads = 0});
  OccupyGpu();
  Submit(Keys(8, small));
  TestJob& passing = jobs.emplace_back(Keys{small}, Time::max(), 2);
  ASSERT_EQ(dispatcher->Submit(passing.job), Intake::kOpen);
  EXPECT_EQ(passing.outcome.wait_for(30s), std::future_status::ready);
  gpus[0]->Release();
}

TEST_F(DispatcherTest, FullQueueLeavesItsCallerNoRoomButStillTakesWhatWasRead) {
  Start({.max_batch_delay = 0s, .max_queue = 5});
  OccupyGpu();
  Submit({small, small, medium, medium});
  EXPECT_TRUE(dispatcher->HasRoom(1));
  Submit({small});
  EXPECT_EQ(dispatcher->load(kGpu), 5);
  EXPECT_FALSE(dispatcher->HasRoom(1));
  EXPECT_TRUE(dispatcher->HasRoom(2));
  TestJob& overshoot = Submit({small, medium});
  gpus[0]->Release();
  EXPECT_THAT(overshoot.Engines(), Each(kGpu));
}

TEST_F(DispatcherTest, DefaultQueueHoldsFewerBlocksOfADearerClass) {
  Start({.max_batch_delay = 0s});
  ASSERT_EQ(dispatcher->capacity(kGpu), 100'000);
  ASSERT_EQ(dispatcher->BlocksThatFill(SizeClass::kRsa3072), 50'000);
  OccupyGpu();
  for (int i = 0; i < 49; ++i) Submit(Keys(1000, medium));
  Submit(Keys(999, medium));
  EXPECT_TRUE(dispatcher->HasRoom(1));
  Submit({medium});
  EXPECT_EQ(dispatcher->load(kGpu), dispatcher->capacity(kGpu));
  EXPECT_FALSE(dispatcher->HasRoom(1));
  EXPECT_TRUE(dispatcher->HasRoom(2));
  gpus[0]->Release();
  EXPECT_TRUE(dispatcher->Drain(1h));
  EXPECT_TRUE(dispatcher->HasRoom(1));
}

TEST_F(DispatcherTest, EngineIsRetiredAtItsFifthFaultyBatchWithinTenMinutes) {
  Start({.max_batch_delay = 0s});
  gpus[0]->FailChecksOf(1);
  for (int i = 0; i < 4; ++i) Submit({small}).Engines();
  clock.Advance(10min);
  for (int i = 0; i < 4; ++i) Submit({small}).Engines();
  clock.Advance(10min - 1ns);
  EXPECT_EQ(Submit({small}).outcome.get(), JobOutcome::kEngineLost);
  EXPECT_EQ(counts.lost_engine, 1);
  EXPECT_EQ(counts.failed_checks, 9);
}

TEST_F(DispatcherTest, ExpiredAndCancelledJobsNeverRun) {
  Start({.max_batch_delay = 0s});
  OccupyGpu();
  TestJob& expired = Submit(Keys(2, small), Intake::kOpen, clock.Now() + 1s);
  TestJob& cancelled = Submit(Keys(3, small));
  cancelled.cancelled = true;
  clock.Advance(1s);
  gpus[0]->Release();
  EXPECT_EQ(expired.outcome.get(), JobOutcome::kExpired);
  EXPECT_EQ(cancelled.outcome.get(), JobOutcome::kCancelled);
  EXPECT_THAT(gpus[0]->batch_sizes(), ElementsAre(8));
  EXPECT_EQ(counts.expired, 2);
  EXPECT_EQ(counts.cancelled, 3);
}

TEST_F(DispatcherTest, FailedCheckIsCountedAndRedoneOnTheCpu) {
  Start({.max_batch_delay = 0s});
  for (int faulty = 1; faulty <= 3; ++faulty) {
    gpus[0]->FailChecksOf(faulty);
    std::vector<EngineKind> expected(3, kGpu);
    expected[faulty - 1] = kCpu;
    EXPECT_EQ(Submit(Keys(3, small)).Engines(), expected);
    EXPECT_EQ(counts.failed_checks, faulty);
  }
  EXPECT_THAT(gpus[0]->ways(), Each(Way::kFastest));
  EXPECT_THAT(cpu->ways(), ElementsAre(Way::kIndependent, Way::kIndependent, Way::kIndependent));
}

TEST_F(DispatcherTest, BlockThatFailsTwiceFailsAlone) {
  Start({.max_batch_delay = 0s});
  gpus[0]->FailChecksOf(1);
  cpu->FailChecksOf(1);
  TestJob& job = Submit(Keys(2, small));
  EXPECT_EQ(job.outcome.get(), JobOutcome::kRan);
  EXPECT_FALSE(job.blocks[0]->verified);
  EXPECT_TRUE(job.blocks[1]->verified);
  EXPECT_EQ(counts.failed_checks, 2);
}

TEST_F(DispatcherTest, LostEngineAbortsEveryWaitingJobAndRefusesNewOnes) {
  Start({.max_batch_delay = 1h});
  TestJob& running = OccupyGpu();
  TestJob& waiting = Submit({small, medium});
  gpus[0]->Lose();
  gpus[0]->Release();
  EXPECT_EQ(running.outcome.get(), JobOutcome::kEngineLost);
  EXPECT_EQ(waiting.outcome.get(), JobOutcome::kEngineLost);
  EXPECT_EQ(counts.lost_engine, 1);
  Submit({large}, Intake::kEngineLost);
  EXPECT_EQ(dispatcher->intake(), Intake::kEngineLost);
}

TEST_F(DispatcherTest, DrainRunsWhatWasAcceptedAndRefusesTheRest) {
  Start({.max_batch_delay = 1h});
  TestJob& job = Submit({small});
  EXPECT_EQ(dispatcher->intake(), Intake::kOpen);
  EXPECT_TRUE(dispatcher->Drain(1h));
  job.Engines();
  Submit({small}, Intake::kDraining);
  EXPECT_EQ(dispatcher->intake(), Intake::kDraining);
}

TEST_F(DispatcherTest, DrainOutOfTimeAbortsWhatStillWaits) {
  Start({});
  TestJob& running = OccupyGpu();
  TestJob& waiting = Submit({small});
  EXPECT_FALSE(dispatcher->Drain(0s));
  EXPECT_EQ(waiting.outcome.get(), JobOutcome::kDrainTimedOut);
  gpus[0]->Release();
  running.Engines();
}

TEST_F(DispatcherTest, SlowCompletionDoesNotHoldUpTheEngine) {
  Start({.max_batch_delay = 0s});
  std::promise<void> entered, released;
  Job slow(
      1, Time::max(), [] { return false; },
      [&](JobOutcome /*outcome*/) {
        entered.set_value();
        released.get_future().wait();
      });
  slow.Reserve(1, kMaxModulusSize);
  slow.Add(*small);
  ASSERT_EQ(dispatcher->Submit(slow), Intake::kOpen);
  entered.get_future().wait();
  Submit({small}).Engines();
  released.set_value();
  dispatcher.reset();
}

TEST_F(DispatcherTest, EveryJobCompletesExactlyOnceAmidFaultsAndCancellations) {
  Start({.max_batch_delay = 0s, .trickle_to_cpu = true, .retire_after_faults = 1'000'000}, 2, 3);
  gpus[0]->FailChecksOf(2);
  std::vector<std::jthread> callers(4);
  for (CallerId caller = 0; caller < callers.size(); ++caller) {
    callers[caller] = std::jthread([this, caller] {
      const Keys mixed = {small, small, medium, small, large};
      for (int round = 0; round < 300; ++round) {
        Keys keys(1 + round % 20);
        for (size_t i = 0; i < keys.size(); ++i) keys[i] = mixed[(round + i) % mixed.size()];
        if (round % 20 == 0) clock.Advance(10ms);
        TestJob job(keys, Time::max(), caller);
        ASSERT_EQ(dispatcher->Submit(job.job), Intake::kOpen);
        if (round % 7 == 0) {
          job.cancelled = true;
          EXPECT_THAT(job.outcome.get(), testing::AnyOf(JobOutcome::kRan, JobOutcome::kCancelled));
        } else {
          job.Engines();
        }
      }
    });
  }
}

}  // namespace
}  // namespace stampede
