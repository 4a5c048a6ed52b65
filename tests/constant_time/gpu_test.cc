// The kernels' own source, compiled for the host.
#include <gtest/gtest.h>

#include <array>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "cpu/arithmetic/emulated_ifma.h"
#include "cpu/arithmetic/kernels.h"
#include "engine/device/device.h"
#include "engine/device/device_engine.h"
#include "engine/device/host_device.h"
#include "engine/pipeline/key_record.h"
#include "engine/pipeline/make_record.h"
#include "engine/pipeline/schedule.h"
#include "engine/positional/positional_arithmetic.h"
#include "gpu/tests/emulated_positional.h"
#include "gpu/tests/platforms.h"
#include "rsa/test_keys.h"
#include "tests/constant_time/secrets.h"

namespace stampede::engine::gpu {
namespace {

struct Watch {
  SizedArithmetic arithmetic;
  std::vector<const void*> launched;
  bool reply_was_secret = false;
};

// Gives each kernel secrets alone: the blinding seed, the inputs and the keys' whole records.
class SecretStream final : public Stream {
 public:
  SecretStream(std::unique_ptr<Stream> stream, Watch& watch)
      : stream_(std::move(stream)), watch_(watch) {}

  void Upload(void* device, const void* host, size_t bytes) override {
    stream_->Upload(device, host, bytes);
  }

  void Launch(const Kernel& kernel, int blocks, const BatchArguments& batch) override {
    MarkSecret(batch.header, sizeof *batch.header);
    MarkSecret(batch.inputs, batch.items * watch_.arithmetic.block_bytes);
    for (int i = 0; i < batch.items; ++i) MarkSecret(batch.keys[i], watch_.arithmetic.record_bytes);
    watch_.launched.push_back(kernel.entry);
    stream_->Launch(kernel, blocks, batch);
  }

  void Download(void* host, const void* device, size_t bytes) override {
    stream_->Download(host, device, bytes);
    watch_.reply_was_secret = IsSecret(host, bytes);
    // The kernels end here. The host branches on whether each seal is right, which only a fault
    // decides and which the caller is told.
    MarkPublic(host, bytes);
  }

  absl::Status Wait() override { return stream_->Wait(); }

 private:
  std::unique_ptr<Stream> stream_;
  Watch& watch_;
};

class SecretDevice final : public Device {
 public:
  SecretDevice(std::unique_ptr<Device> host, Watch& watch)
      : host_(std::move(host)), watch_(watch) {}

  std::string name() const override { return host_->name(); }
  int multiprocessors() const override { return host_->multiprocessors(); }
  absl::Status Install(const Kernel& kernel) override { return host_->Install(kernel); }
  absl::StatusOr<Memory> Allocate(size_t bytes) override { return host_->Allocate(bytes); }
  absl::StatusOr<Memory> AllocateStaging(size_t bytes) override { return Allocate(bytes); }
  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override {
    return std::make_unique<SecretStream>(host_->NewStream().value(), watch_);
  }

 private:
  std::unique_ptr<Device> host_;
  Watch& watch_;
};

// Runs one operation through the named power kernel, and the finish kernel.
void ExpectNoLeak(Platform::Parts parts, Kernel KernelSet::* power, const PrivateKey& key) {
  SizedArithmetic& sized = parts.arithmetic.sizes[static_cast<int>(key.size_class())];
  if (power == &KernelSet::any_key_power) sized.kernels.one_key_power = {};
  Watch watch = {.arithmetic = sized};
  const auto engine =
      CreateDeviceEngine(std::make_unique<SecretDevice>(std::move(parts.device), watch),
                         parts.arithmetic, {.batches_in_flight = 1})
          .value();
  const auto resident = engine->Load(key).value();
  const Bytes input = TestInput(key.public_key(), 0);
  Bytes output(input.size());
  std::array batch = {Operation{resident.get(), input.data(), output.data()}};

  EXPECT_EQ(CountLeaks([&] { EXPECT_TRUE(engine->Run(batch).ok()); }), 0);
  EXPECT_EQ(watch.launched,
            (std::vector{(sized.kernels.*power).entry, sized.kernels.finish.entry}));
  EXPECT_TRUE(watch.reply_was_secret);
  EXPECT_EQ(ReferencePublicOperation(key.public_key(), output), input);
}

Platform::Parts Rns(bool portable) {
  return Platform{.emulated = true, .portable = portable}.Open().value();
}

TEST(KernelTest, HopperOneKey2048) {
  ExpectNoLeak(Rns(/*portable=*/false), &KernelSet::one_key_power, *TestKey(1024, 1024));
}

TEST(KernelTest, HopperAnyKey2048) {
  ExpectNoLeak(Rns(/*portable=*/false), &KernelSet::any_key_power, *TestKey(1024, 1024));
}

TEST(KernelTest, Portable2048) {
  for (const auto power : {&KernelSet::one_key_power, &KernelSet::any_key_power}) {
    ExpectNoLeak(Rns(/*portable=*/true), power, *TestKey(1024, 1024));
  }
}

TEST(KernelTest, MorePrimes) {
  for (const auto power : {&KernelSet::one_key_power, &KernelSet::any_key_power}) {
    ExpectNoLeak(Rns(/*portable=*/false), power, *TestKey({683, 682, 683}));
  }
  ExpectNoLeak({NewHostDevice(), PositionalArithmetic(EmulatedIfmaKernels())},
               &KernelSet::any_key_power, *TestKey({1024, 1024, 1024, 1024}));
}

// Adds the larger sizes' masked subtraction, and a window table that lies partly in global memory.
TEST(KernelTest, HopperAnyKey3072) {
  ExpectNoLeak(Rns(/*portable=*/false), &KernelSet::any_key_power, *TestKey(1536, 1536));
}

// Valgrind cannot run AVX-512, so `ifma` has its two instructions emulated.
TEST(KernelTest, EveryPositionalArithmetic2048) {
  std::vector<PositionalKernels> all = EmulatedPositionalKernels();
  all.insert(all.end(), {Simd2Kernels(), Scalar32Kernels(), EmulatedIfmaKernels()});
  for (const PositionalKernels& kernels : all) {
    SCOPED_TRACE(kernels.name);
    ExpectNoLeak({NewHostDevice(), PositionalArithmetic(kernels)}, &KernelSet::any_key_power,
                 *TestKey(1024, 1024));
  }
}

TEST(ScheduleTest, FixedWindowsHideTheExponent) {
  std::array<uint32_t, 32> d;
  ToLimbs(TestKey(1024, 1024)->ExposeSecretNumbers().factors[0].exponent, d);
  MarkSecret(d);
  Bytes windows(256);
  EXPECT_EQ(CountLeaks([&] { ScheduleFixedWindows(d, 4, windows); }), 0);
  EXPECT_TRUE(IsSecret(windows));
}

TEST(ScheduleTest, HidesTheExponentAndThePrime) {
  const auto key = TestKey(1024, 1024);
  std::array<uint32_t, 32> d, p;
  ToLimbs(key->ExposeSecretNumbers().factors[0].exponent, d);
  ToLimbs(key->ExposeSecretNumbers().factors[0].prime, p);
  MarkSecret(d);
  MarkSecret(p);
  for (const int entries : {2, 3, 4, 5}) {
    Bytes divisor(kDivisorSteps), quotient(QuotientSteps(1024, entries));
    bool fits = false;
    EXPECT_EQ(CountLeaks([&] { fits = ScheduleSecret(d, p, entries, divisor, quotient); }), 0);
    MarkPublic(&fits, sizeof fits);  // A key that does not fit is refused, and so never used.
    EXPECT_TRUE(fits);
    EXPECT_TRUE(IsSecret(divisor));
    EXPECT_TRUE(IsSecret(quotient));
  }
}

}  // namespace
}  // namespace stampede::engine::gpu
