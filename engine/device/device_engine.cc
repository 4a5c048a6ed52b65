#include "engine/device/device_engine.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/device/batch_runner.h"
#include "engine/device/key_pool.h"
#include "engine/device/tiling.h"

namespace stampede::engine {
namespace {

// Two-prime RSA-2048 operations a second on one multiprocessor, roughly.
constexpr double kRateEstimate = 30'000;

// The batches at once that keep the device busy. Longer ones need fewer to cover the host's part.
int BusyBatches(KeySize size) {
  if (size.prime_bits <= 1024) return 12;
  return size.prime_bits <= 1536 ? 8 : 7;
}

class DeviceEngine final : public Engine {
 public:
  DeviceEngine(std::unique_ptr<Device> device, Arithmetic arithmetic, Pipelining pipelining)
      : device_(std::move(device)),
        arithmetic_(std::move(arithmetic)),
        info_{"gpu", device_->name(), arithmetic_.name, pipelining.batches_in_flight},
        full_blocks_(device_->multiprocessors() / pipelining.batches_per_wave),
        batches_per_wave_(pipelining.batches_per_wave) {}

  absl::Status Start() {
    BatchRunner::Needs needs;
    for (int size = 0; size < kDeviceSizeClasses; ++size) {
      if (absl::Status started = StartSize(size); !started.ok()) return started;
      needs.Include(arithmetic_.sizes[size], BatchSize(size), MostTiles(size));
    }
    absl::StatusOr<std::unique_ptr<KeyPool>> keys = KeyPool::Create(*device_, arithmetic_);
    if (!keys.ok()) return keys.status();
    keys_ = *std::move(keys);
    for (int i = 0; i < info_.concurrency; ++i) {
      absl::StatusOr<std::unique_ptr<BatchRunner>> runner = BatchRunner::Create(*device_, needs);
      if (!runner.ok()) return runner.status();
      idle_.push_back(*std::move(runner));
    }
    return absl::OkStatus();
  }

  const EngineInfo& info() const override { return info_; }

  EngineCapacity capacity(SizeClass size_class) const override {
    const auto size = static_cast<int>(size_class);
    if (size >= kDeviceSizeClasses) return {};
    const double rate = device_->multiprocessors() * kRateEstimate / RelativeWork(size_class);
    return {.batch_size = BatchSize(size),
            .operations_per_second = static_cast<int>(rate / arithmetic_.slowness),
            .window = BatchSize(size) * BusyBatches(kKeySizes[size]),
            .at_once = BatchSize(size) * batches_per_wave_};
  }

  absl::StatusOr<std::unique_ptr<ResidentKey>> Load(const PrivateKey& key) override {
    CHECK_GT(capacity(key.size_class()).batch_size, 0);
    return keys_->Load(key);
  }

  absl::Status Run(std::span<Operation> batch) override {
    CHECK(!batch.empty());
    const SizeClass size_class = DeviceKey::Of(batch[0]).size_class;
    CHECK_LE(std::ssize(batch), capacity(size_class).batch_size);
    for (Operation& operation : batch) {
      CHECK(DeviceKey::Of(operation).size_class == size_class);
      operation.verified = false;
    }
    absl::StatusOr<std::unique_ptr<BatchRunner>> runner = Borrow();
    if (!runner.ok()) return runner.status();

    const auto size = static_cast<int>(size_class);
    const SizedArithmetic& arithmetic = arithmetic_.sizes[size];
    // Small tiles waste the device, so they may fill only half of it.
    const int spare = (device_->multiprocessors() / 2 - busy_blocks_) / arithmetic.primes;
    Tiling& tiling = (*runner)->tiling();
    PlanTiles(batch, arithmetic.kernels, {MostTiles(size), spare}, tiling);
    const int blocks = static_cast<int>(tiling.tiles.size()) * arithmetic.primes;
    busy_blocks_ += blocks;
    absl::Status status = (*runner)->Run(arithmetic, tables_.at(arithmetic.tables.data()).get());
    busy_blocks_ -= blocks;
    GiveBack(*std::move(runner), status);
    return status;
  }

  bool lost() const override {
    const std::scoped_lock lock(mutex_);
    return !lost_.ok() || keys_->failed();
  }

 private:
  // In one batch. A tile has a block for each prime.
  int FullTiles(int size) const {
    return std::max(1, full_blocks_ / arithmetic_.sizes[size].primes);
  }
  int BatchSize(int size) const {
    const KernelSet& kernels = arithmetic_.sizes[size].kernels;
    return FullTiles(size) * std::max(kernels.one_key_power.items, kernels.any_key_power.items);
  }
  int MostTiles(int size) const {
    return BatchSize(size) / arithmetic_.sizes[size].kernels.any_key_power.items * 3 / 2 + 1;
  }

  absl::Status StartSize(int size) {
    const SizedArithmetic& arithmetic = arithmetic_.sizes[size];
    const KernelSet& kernels = arithmetic.kernels;
    for (const Kernel& kernel : {kernels.one_key_power, kernels.any_key_power, kernels.finish}) {
      if (kernel.entry == nullptr) continue;
      if (absl::Status installed = device_->Install(kernel); !installed.ok()) return installed;
    }
    if (tables_.contains(arithmetic.tables.data())) return absl::OkStatus();
    absl::StatusOr<Memory> tables = CopyToDevice(arithmetic.tables);
    if (!tables.ok()) return tables.status();
    tables_[arithmetic.tables.data()] = *std::move(tables);
    return absl::OkStatus();
  }

  absl::StatusOr<Memory> CopyToDevice(ByteView bytes) {
    absl::StatusOr<std::unique_ptr<Stream>> stream = device_->NewStream();
    if (!stream.ok()) return stream.status();
    absl::StatusOr<Memory> copy = device_->Allocate(bytes.size());
    if (!copy.ok()) return copy;
    (*stream)->Upload(copy->get(), bytes.data(), bytes.size());
    if (absl::Status copied = (*stream)->Wait(); !copied.ok()) return copied;
    return copy;
  }

  absl::StatusOr<std::unique_ptr<BatchRunner>> Borrow() {
    std::unique_lock lock(mutex_);
    runner_returned_.wait(lock, [this] { return !idle_.empty(); });
    if (!lost_.ok()) return lost_;
    std::unique_ptr<BatchRunner> runner = std::move(idle_.back());
    idle_.pop_back();
    return runner;
  }

  void GiveBack(std::unique_ptr<BatchRunner> runner, const absl::Status& outcome) {
    const std::scoped_lock lock(mutex_);
    lost_.Update(outcome);
    idle_.push_back(std::move(runner));
    runner_returned_.notify_all();
  }

  const std::unique_ptr<Device> device_;
  const Arithmetic arithmetic_;
  const EngineInfo info_;
  const int full_blocks_;  // In one batch.
  const int batches_per_wave_;
  std::map<const uint8_t*, Memory> tables_;  // By the host's copy, which classes may share.
  std::unique_ptr<KeyPool> keys_;
  std::atomic<int> busy_blocks_ = 0;

  mutable std::mutex mutex_;  // Guards everything below.
  std::condition_variable runner_returned_;
  std::vector<std::unique_ptr<BatchRunner>> idle_;
  absl::Status lost_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Engine>> CreateDeviceEngine(std::unique_ptr<Device> device,
                                                           Arithmetic arithmetic,
                                                           Pipelining pipelining) {
  auto engine =
      std::make_unique<DeviceEngine>(std::move(device), std::move(arithmetic), pipelining);
  if (absl::Status started = engine->Start(); !started.ok()) return started;
  return engine;
}

}  // namespace stampede::engine
