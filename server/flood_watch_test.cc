#include "server/flood_watch.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>

#include "batching/fakes.h"

namespace stampede {
namespace {

using namespace std::chrono_literals;
using ::testing::FieldsAre;
using ::testing::Optional;

constexpr CallerId kFlooder = 1, kOther = 2;
constexpr size_t kMebibyte = 1 << 20;

class FloodWatchTest : public testing::Test {
 protected:
  void Refuse(int mebibytes, int items = 100, CallerId caller = kFlooder) {
    for (int i = 0; i < mebibytes; ++i) watch.RecordRefusal(caller, items, kMebibyte);
  }

  void Arrive(int batches) {
    for (int i = 0; i < batches; ++i) arriving.emplace_back(watch, kFlooder);
  }
  void Read(int batches, int items) {
    for (int i = 0; i < batches; ++i) watch.RecordPiledUp(kFlooder, items);
  }

  FakeClock clock;
  FloodWatch watch{clock};
  std::deque<FloodWatch::Arrival> arriving;
};

TEST_F(FloodWatchTest, FloodBeginsPastTheBurst) {
  Refuse(16);
  EXPECT_EQ(watch.ForecastOf(kFlooder), std::nullopt);
  watch.RecordRefusal(kFlooder, 7, 1);
  EXPECT_THAT(watch.ForecastOf(kFlooder), Optional(FieldsAre(7, 7)));
}

TEST_F(FloodWatchTest, RefusalsWithinTheRateAreNeverAFlood) {
  for (int step = 0; step < 1000; ++step) {
    Refuse(8);
    ASSERT_EQ(watch.ForecastOf(kFlooder), std::nullopt);
    clock.Advance(250ms);
  }
}

TEST_F(FloodWatchTest, QuietTimeSavesUpNoMoreThanTheBurst) {
  Refuse(1);
  clock.Advance(1h);
  Refuse(17);
  EXPECT_NE(watch.ForecastOf(kFlooder), std::nullopt);
}

TEST_F(FloodWatchTest, FloodEndsWhenTheRateHasCaughtUp) {
  Refuse(16 + 8);
  clock.Advance(250ms - 1ns);
  EXPECT_NE(watch.ForecastOf(kFlooder), std::nullopt);
  clock.Advance(1ns);
  EXPECT_EQ(watch.ForecastOf(kFlooder), std::nullopt);
}

TEST_F(FloodWatchTest, HugeFloodLeavesNoLastingDebt) {
  Refuse(10'000);
  clock.Advance(2s);
  Refuse(16);
  EXPECT_EQ(watch.ForecastOf(kFlooder), std::nullopt);
}

TEST_F(FloodWatchTest, SmallCallersAddUpToAFlood) {
  for (CallerId caller = 100; caller < 116; ++caller) Refuse(1, 5, caller);
  Refuse(1, 9, kOther);
  EXPECT_THAT(watch.ForecastOf(kOther), Optional(FieldsAre(9, 9)));
}

TEST_F(FloodWatchTest, CallersWhoWereNotRefusedHaveNoForecast) {
  Refuse(20);
  // So many that some share the flooder's account.
  for (CallerId caller = kOther; caller < 100'000; ++caller) {
    ASSERT_EQ(watch.ForecastOf(caller), std::nullopt) << caller;
  }
}

TEST_F(FloodWatchTest, CallersRefusalIsForgottenWhileTheFloodGoesOn) {
  // A few tries, since two callers may share an account, and the later then displaces the earlier.
  for (CallerId other = kOther; other < kOther + 4; ++other) {
    Refuse(1);
    clock.Advance(1s - 1ns);
    Refuse(32, 5, other);
    if (!watch.ForecastOf(kFlooder)) continue;
    clock.Advance(1ns);
    EXPECT_EQ(watch.ForecastOf(kFlooder), std::nullopt);
    EXPECT_NE(watch.ForecastOf(other), std::nullopt);
    return;
  }
  FAIL() << "the refusal was forgotten early";
}

TEST_F(FloodWatchTest, CountsBatchesThatBeganToArriveBeforeTheFloodToo) {
  const FloodWatch::Arrival early(watch, kFlooder);
  Refuse(20);
  {
    const FloodWatch::Arrival late(watch, kFlooder);
    EXPECT_THAT(watch.ForecastOf(kFlooder), Optional(FieldsAre(100, 300)));
  }
  EXPECT_THAT(watch.ForecastOf(kFlooder), Optional(FieldsAre(100, 200)));
}

TEST_F(FloodWatchTest, StalledBatchStopsCountingAndItsEndChangesNothing) {
  std::optional<FloodWatch::Arrival> stalled(std::in_place, watch, kFlooder);
  clock.Advance(2s - 1ns);
  Refuse(20);
  EXPECT_THAT(watch.ForecastOf(kFlooder), Optional(FieldsAre(100, 200)));
  clock.Advance(1ns);
  EXPECT_THAT(watch.ForecastOf(kFlooder), Optional(FieldsAre(100, 100)));
  const FloodWatch::Arrival fresh(watch, kFlooder);
  EXPECT_THAT(watch.ForecastOf(kFlooder), Optional(FieldsAre(100, 200)));
  stalled.reset();
  EXPECT_THAT(watch.ForecastOf(kFlooder), Optional(FieldsAre(100, 200)));
}

TEST_F(FloodWatchTest, PileUpLastsWhileSixteenBatchesAreArriving) {
  Arrive(16);
  Read(16, 100);
  EXPECT_TRUE(watch.HasPileUp(kFlooder));
  EXPECT_THAT(watch.PileUpForecastOf(kFlooder), Optional(FieldsAre(100, 1700)));
  arriving.pop_front();
  EXPECT_FALSE(watch.HasPileUp(kFlooder));
  EXPECT_EQ(watch.PileUpForecastOf(kFlooder), std::nullopt);
}

TEST_F(FloodWatchTest, PileUpIsTakenToBeOfTheSmallestBatchInItsLastSample) {
  Arrive(19);
  Read(7, 4096);
  Read(1, 16);
  Read(7, 4096);
  EXPECT_EQ(watch.PileUpForecastOf(kFlooder), std::nullopt);
  Read(1, 4096);
  EXPECT_THAT(watch.PileUpForecastOf(kFlooder), Optional(FieldsAre(16, 20 * 16)));
  Read(16, 100);
  EXPECT_THAT(watch.PileUpForecastOf(kFlooder), Optional(FieldsAre(100, 20 * 100)));
}

TEST_F(FloodWatchTest, PileUpThatHasClearedSaysNothingOfTheNext) {
  Arrive(32);
  Read(16 + 15, 4096);
  arriving.clear();
  Read(1, 4096);
  Arrive(100);
  Read(15, 16);
  EXPECT_EQ(watch.PileUpForecastOf(kFlooder), std::nullopt);
}

TEST_F(FloodWatchTest, PileUpsSampleIsForgotten) {
  Arrive(16);
  Read(16, 100);
  clock.Advance(1s - 1ns);
  EXPECT_NE(watch.PileUpForecastOf(kFlooder), std::nullopt);
  clock.Advance(1ns);
  EXPECT_TRUE(watch.HasPileUp(kFlooder));
  EXPECT_EQ(watch.PileUpForecastOf(kFlooder), std::nullopt);
}

TEST_F(FloodWatchTest, ArrivalsCountAgainstNoOtherCaller) {
  Refuse(20);
  Arrive(16);
  // So many that some share the flooder's account.
  for (CallerId caller = kOther; caller < 100'000; ++caller) {
    ASSERT_FALSE(watch.HasPileUp(caller)) << caller;
    watch.RecordRefusal(caller, 5, 1);
    ASSERT_THAT(watch.ForecastOf(caller), Optional(FieldsAre(5, 5))) << caller;
  }
}

}  // namespace
}  // namespace stampede
