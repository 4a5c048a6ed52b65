#include "server/core/live_keys.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <fstream>
#include <thread>

#include "batching/fakes.h"
#include "cpu/cpu_engine.h"
#include "rsa/test_keys.h"

namespace stampede {
namespace {

using ::testing::HasSubstr;

// Counts loads, runs and wipes. Like a busy device, it can hold a wipe up.
class WatchedEngine final : public Engine {
 public:
  const EngineInfo& info() const override { return inner_.info(); }
  EngineCapacity capacity(SizeClass size_class) const override {
    return inner_.capacity(size_class);
  }
  absl::StatusOr<std::unique_ptr<ResidentKey>> Load(const PrivateKey& key) override {
    ++loads;
    return std::make_unique<Key>(*this, inner_.Load(key).value());
  }
  absl::Status Run(std::span<Operation> batch) override {
    runs += batch.size();
    for (Operation& operation : batch) {
      EXPECT_EQ(operation.way, Way::kBoth);
      operation.key = static_cast<const Key*>(operation.key)->inner.get();
    }
    return inner_.Run(batch);
  }

  std::atomic<int> loads = 0, runs = 0, wipes = 0;
  std::atomic<bool> busy = false;

 private:
  struct Key : ResidentKey {
    Key(WatchedEngine& owner, std::unique_ptr<ResidentKey> key)
        : engine(owner), inner(std::move(key)) {}
    ~Key() override {
      engine.busy.wait(true);
      ++engine.wipes;
      engine.wipes.notify_all();
    }

    WatchedEngine& engine;
    std::unique_ptr<ResidentKey> inner;
  };

  CpuEngine inner_{1};
};

class LiveKeysTest : public testing::Test {
 protected:
  LiveKeysTest() {
    std::filesystem::remove_all(folder);
    std::filesystem::create_directory(folder);
    WriteKey("a.pem", 1);
    WriteKey("b.pem", 2);
  }

  void WriteKey(const char* name, int index) const {
    std::ofstream(folder / name) << TestPem(*TestKey(1024, 1024, 65537, index));
  }

  static const KeyHandle* HandleOf(const KeySet& set, const char* name) {
    const StoredKey& key = *set.Find(name).value();
    return set.handle(key, key.versions[0]);
  }

  const std::filesystem::path folder = testing::TempDir() + "/live_keys";
  WatchedEngine* const engine = new WatchedEngine;
  const EngineSet engines{std::unique_ptr<Engine>(engine), {}};
  LiveKeys keys{{folder}, engines};
};

TEST_F(LiveKeysTest, ReloadLoadsAndTriesOnlyWhatChanged) {
  keys.Reload();
  const std::shared_ptr<const KeySet> before = keys.current();
  keys.Reload();
  EXPECT_EQ(keys.current(), before);
  EXPECT_EQ(engine->loads, 2);

  WriteKey("b.pem", 3);
  keys.Reload();
  EXPECT_EQ(engine->loads, 3);
  EXPECT_EQ(engine->runs, 3);
  EXPECT_EQ(HandleOf(*keys.current(), "a"), HandleOf(*before, "a"));
  EXPECT_NE(HandleOf(*keys.current(), "b"), HandleOf(*before, "b"));
}

TEST_F(LiveKeysTest, RemovedKeyIsWipedAfterItsLastCallWhichDoesNotWait) {
  keys.Reload();
  std::shared_ptr<const KeySet> of_call = keys.current();
  const std::weak_ptr<const PrivateKey> on_host = of_call->Find("b").value()->versions[0].key;
  std::filesystem::remove(folder / "b.pem");
  keys.Reload();
  EXPECT_FALSE(keys.current()->Find("b").ok());
  EXPECT_EQ(engine->wipes, 0);

  engine->busy = true;
  of_call.reset();
  WriteKey("c.pem", 3);
  keys.Reload();
  EXPECT_TRUE(keys.current()->Find("c").ok());
  EXPECT_EQ(engine->wipes, 0);

  engine->busy = false;
  engine->busy.notify_all();
  while (!on_host.expired()) std::this_thread::yield();
  engine->wipes.wait(0);
  EXPECT_EQ(engine->wipes, 1);
}

TEST_F(LiveKeysTest, DisabledVersionLeavesTheEnginesAndIsTriedAgainOnItsReturn) {
  keys.Reload();
  std::ofstream(folder / "a.yaml") << "disabled: [1]\n";
  keys.Reload();
  engine->wipes.wait(0);
  EXPECT_EQ(engine->wipes, 1);

  std::ofstream(folder / "a.yaml") << "disabled: []\n";
  keys.Reload();
  EXPECT_EQ(engine->runs, 3);
  EXPECT_NE(HandleOf(*keys.current(), "a"), nullptr);
}

TEST_F(LiveKeysTest, EngineThatVouchesForAWrongResultFailsItsSelfTest) {
  std::vector<std::unique_ptr<Engine>> gpus;
  gpus.push_back(std::make_unique<FakeEngine>(FakeEngine::Options{.batch_size = 64}));
  const EngineSet faulty(std::make_unique<CpuEngine>(1), std::move(gpus));
  const KeyReload reload = LiveKeys({folder}, faulty).Reload();
  EXPECT_TRUE(reload.snapshot->keys().empty());
  ASSERT_EQ(reload.errors.size(), 2);
  EXPECT_THAT(reload.errors[1].message(),
              HasSubstr("b.pem: the self-test on fake gave a wrong result"));
}

}  // namespace
}  // namespace stampede
