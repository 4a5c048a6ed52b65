#include "batching/busy_time.h"

#include <gtest/gtest.h>

#include <chrono>

namespace stampede {
namespace {

using namespace std::chrono_literals;

class IdleEngine final : public Engine {
 public:
  explicit IdleEngine(int at_once) : at_once_(at_once) {}

  const EngineInfo& info() const override { return info_; }
  EngineCapacity capacity(SizeClass /*size_class*/) const override { return {.at_once = at_once_}; }
  absl::StatusOr<std::unique_ptr<ResidentKey>> Load(const PrivateKey& /*key*/) override {
    return absl::UnimplementedError("");
  }
  absl::Status Run(std::span<Operation> /*batch*/) override { return absl::UnimplementedError(""); }

 private:
  const EngineInfo info_ = {.concurrency = 4};
  const int at_once_;
};

TEST(BusyTimeTest, ADeviceCountsByThePartThatItsBlocksFill) {
  const IdleEngine engine(1000);
  BusyTime busy;
  busy.Add(engine, SizeClass::kRsa2048, 250, Time(10s));
  EXPECT_EQ(busy.Until(Time(14s)), 1s);
  busy.Add(engine, SizeClass::kRsa2048, 3000, Time(14s));
  EXPECT_EQ(busy.Until(Time(16s)), 3s);
  busy.Add(engine, SizeClass::kRsa2048, -250, Time(16s));
  busy.Add(engine, SizeClass::kRsa2048, -3000, Time(16s));
  EXPECT_EQ(busy.Until(Time(1h)), 3s);
}

TEST(BusyTimeTest, ThreadsCountWhateverTheirBatchesHold) {
  const IdleEngine engine(0);
  BusyTime busy;
  for (const int blocks : {1, 8, 0}) busy.Add(engine, SizeClass::kRsa2048, blocks, Time(0s));
  EXPECT_EQ(busy.Until(Time(2s)), 1s);
}

}  // namespace
}  // namespace stampede
