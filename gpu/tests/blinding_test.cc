// Watches the power kernel, on the host, through a ring that reports what it is given.
#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "engine/device/device_engine.h"
#include "engine/device/host_device.h"
#include "gpu/kernels/rns_arithmetic.h"
#include "gpu/kernels/rns_plans.h"
#include "rsa/test_keys.h"

namespace stampede::engine::gpu {
namespace {

constexpr size_t kBlockBytes = 256, kBlinderBytes = 64;
constexpr int kItems = 8;  // Fills a tile, so no row repeats another.

struct Watch {
  std::optional<Bytes> forced_blinder;
  std::vector<Bytes> blinders;
  std::vector<Bytes> bases;  // Of the secret exponents, in the ring's form.
} watch;

using PlainRing = RnsRing<HostTarget, kHopperPlans[0].any_key>;  // For three primes.

// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): kernels are templates on their ring.
class WatchedRing : public PlainRing {
 public:
  template <class PrimeOf>
  WatchedRing(const Block& block, const Team& team, const Tables& tables, Scratch& scratch,
              const PrimeOf& prime_of)
      : PlainRing(block, team, tables, scratch, prime_of), prime_(prime_of(0)) {}

  template <class BlockOf, class PrimeOf>
  void Load(int words, const BlockOf& block_of, const PrimeOf& prime_of) {
    if (++loads_ == 1) return PlainRing::Load(words, block_of, prime_of);  // The input comes first.
    const auto blinder_of = [&](int row) {
      return watch.forced_blinder ? reinterpret_cast<const uint32_t*>(watch.forced_blinder->data())
                                  : block_of(row);
    };
    PlainRing::Load(words, blinder_of, prime_of);
    for (int row = 0; row < kRows; ++row) watch.blinders.push_back(BytesAt(block_of(row), words));
  }

  // After the blinder, twice, entry 0 next receives the number that meets the secret exponent.
  void Keep(int entry) {
    PlainRing::Keep(entry);
    if (loads_ < 2 || entry != 0 || ++keeps_of_zero_ != 3) return;
    alignas(16) uint32_t limbs[kRows][kLimbs];
    PlainRing(*this).Store([&](int row) { return limbs[row]; },
                           [&](int /*row*/) -> const Prime& { return prime_; });
    for (const auto& row : limbs) watch.bases.push_back(BytesAt(row, kLimbs));
  }

 private:
  static Bytes BytesAt(const uint32_t* words, int count) {
    return {reinterpret_cast<const uint8_t*>(words),
            reinterpret_cast<const uint8_t*>(words + count)};
  }

  const Prime& prime_;
  int loads_ = 0, keeps_of_zero_ = 0;
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

class BlindingTest : public testing::Test {
 protected:
  BlindingTest() {
    watch = {};
    using Power = PowerKernel<WatchedRing>;
    using Finish = FinishKernel<RnsRing<HostTarget, kHopperPlans[0].finish>, Power::Record>;
    Arithmetic watched;
    watched.sizes.fill(SizedRns<683, PlainRing::kEntries>(
        {.any_key_power = HostTarget::Compile<Power>(), .finish = HostTarget::Compile<Finish>()},
        kKeySizes[static_cast<int>(key_->size_class())]));
    engine_ = CreateDeviceEngine(NewHostDevice(), watched).value();
    resident_ = engine_->Load(*key_).value();
  }

  // Every item has the same input, and must give the right output.
  void RunBatch(const Bytes& input) {
    std::vector<Bytes> outputs(kItems, Bytes(kBlockBytes));
    std::vector<Operation> batch;
    batch.reserve(kItems);
    for (Bytes& output : outputs) batch.push_back({resident_.get(), input.data(), output.data()});
    ASSERT_TRUE(engine_->Run(batch).ok());
    for (const Bytes& output : outputs) EXPECT_EQ(output, ReferencePrivateOperation(*key_, input));
  }

  static size_t Distinct(const std::vector<Bytes>& all) {
    return std::set(all.begin(), all.end()).size();
  }

  std::shared_ptr<const PrivateKey> key_ = TestKey({683, 683, 682});
  Bytes input_ = TestInput(key_->public_key(), 0);
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<ResidentKey> resident_;
};

TEST_F(BlindingTest, EveryPrimeOfEveryItemOfEveryBatchHasItsOwnBlinderAndBase) {
  RunBatch(input_);
  RunBatch(input_);
  EXPECT_EQ(Distinct(watch.blinders), 2 * 3 * kItems);
  EXPECT_EQ(Distinct(watch.bases), 2 * 3 * kItems);
}

TEST_F(BlindingTest, EachOfABlinders64BytesVaries) {
  RunBatch(input_);
  for (size_t i = 0; i < kBlinderBytes; ++i) {
    std::set<uint8_t> values;
    for (const Bytes& blinder : watch.blinders) values.insert(blinder.at(i));
    EXPECT_GT(values.size(), 1) << i;
  }
}

TEST_F(BlindingTest, TheSmallestAndLargestBlindersWork) {
  Bytes smallest(kBlinderBytes);
  const Bytes largest(kBlinderBytes, 0xff);
  smallest.back() = 1;
  for (const Bytes& blinder : {smallest, largest}) {
    watch = {.forced_blinder = blinder};
    RunBatch(input_);
    EXPECT_EQ(Distinct(watch.bases), 3);  // So it is the blinder alone that makes them differ.
  }
}

}  // namespace
}  // namespace stampede::engine::gpu
