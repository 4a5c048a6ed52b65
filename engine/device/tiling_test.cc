#include "engine/device/tiling.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>
#include <vector>

namespace stampede::engine {
namespace {

using ::testing::ElementsAre;

class TilingTest : public testing::Test {
 protected:
  // Item i uses key i % keys. Returns the tiles' sizes, having checked that they cover the batch.
  std::vector<int> Plan(int items, int keys, int spare) {
    batch_.assign(items, {});
    for (int i = 0; i < items; ++i) batch_[i].key = &keys_[i % keys];
    PlanTiles(batch_, kernels_, {.most = 34, .spare = spare}, tiling_);

    EXPECT_EQ(std::set(tiling_.order.begin(), tiling_.order.end()).size(), items);
    std::vector<int> sizes;
    int covered = 0;
    for (const Tile tile : tiling_.tiles) {
      EXPECT_EQ(tile.first, covered);
      for (int i = 0; used_one_key() && i < tile.count; ++i) {
        EXPECT_EQ(tiling_.order[tile.first + i]->key, tiling_.order[tile.first]->key);
      }
      covered += tile.count;
      sizes.push_back(tile.count);
    }
    EXPECT_EQ(covered, items);
    return sizes;
  }

  bool used_one_key() const { return tiling_.kernel == &kernels_.one_key_power; }

  KernelSet kernels_ = {.one_key_power = {.entry = this, .items = 192, .items_in_step = 64},
                        .any_key_power = {.entry = this, .items = 192, .items_in_step = 64}};
  std::vector<ResidentKey> keys_ = std::vector<ResidentKey>(100);
  std::vector<Operation> batch_;
  Tiling tiling_;
};

TEST_F(TilingTest, AnIdleDeviceGetsSmallTilesAndABusyOneEvenLargeOnes) {
  EXPECT_THAT(Plan(250, 1, /*spare=*/4), ElementsAre(64, 64, 64, 58));
  EXPECT_THAT(Plan(250, 1, /*spare=*/3), ElementsAre(128, 122));
  EXPECT_THAT(Plan(384, 1, /*spare=*/-5), ElementsAre(192, 192));
  EXPECT_TRUE(used_one_key());
}

TEST_F(TilingTest, InterleavedKeysAreGroupedWhileThatPays) {
  EXPECT_EQ(Plan(4224, 28, /*spare=*/0).size(), 28);
  EXPECT_TRUE(used_one_key());
  EXPECT_EQ(Plan(4224, 29, /*spare=*/0).size(), 22);
  EXPECT_FALSE(used_one_key());
}

TEST_F(TilingTest, SpareTilesGiveEachKeyItsOwnUpToTheBudget) {
  EXPECT_EQ(Plan(34, 34, /*spare=*/100).size(), 34);
  EXPECT_TRUE(used_one_key());
  EXPECT_THAT(Plan(35, 35, /*spare=*/100), ElementsAre(35));
  EXPECT_FALSE(used_one_key());
}

TEST_F(TilingTest, TheOneKeyKernelIsOptional) {
  kernels_.one_key_power = {};
  EXPECT_THAT(Plan(1, 1, /*spare=*/10), ElementsAre(1));
  EXPECT_FALSE(used_one_key());
}

}  // namespace
}  // namespace stampede::engine
