#include "engine/device/device_engine.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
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

// Operations a second on one multiprocessor, by size class, roughly.
constexpr std::array<int, kDeviceSizeClasses> kRateEstimates = {30'000, 10'000, 4'500};
// The batches at once that keep the device busy. Longer ones need fewer to cover the host's part.
constexpr std::array<int, kDeviceSizeClasses> kBusyBatches = {12, 8, 7};

class DeviceEngine final : public Engine {
 public:
  DeviceEngine(std::unique_ptr<Device> device, Arithmetic arithmetic, Pipelining pipelining)
      : device_(std::move(device)),
        arithmetic_(std::move(arithmetic)),
        info_{"gpu", device_->name(), arithmetic_.name, pipelining.batches_in_flight},
        // A tile is two blocks.
        full_tiles_(std::max(1, device_->multiprocessors() / 2 / pipelining.batches_per_wave)),
        most_tiles_(full_tiles_ * 3 / 2 + 1) {}

  absl::Status Start() {
    BatchRunner::Needs needs;
    for (int size = 0; size < kDeviceSizeClasses; ++size) {
      if (absl::Status started = StartSize(size); !started.ok()) return started;
      needs.Include(arithmetic_.sizes[size], capacity(SizeClass(size)).batch_size, most_tiles_);
    }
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
    const int batch_size = full_tiles_ * arithmetic_.sizes[size].kernels.any_key_power.items;
    return {.batch_size = batch_size,
            .operations_per_second =
                device_->multiprocessors() * kRateEstimates[size] / arithmetic_.slowness,
            .window = batch_size * kBusyBatches[size]};
  }

  absl::StatusOr<std::unique_ptr<ResidentKey>> Load(const PrivateKey& key) override {
    CHECK_GT(capacity(key.size_class()).batch_size, 0);
    return keys_[static_cast<int>(key.size_class())]->Load(key);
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
    // Small tiles waste the device, so they may fill only half of it.
    const int spare = device_->multiprocessors() / 4 - busy_tiles_;
    Tiling& tiling = (*runner)->tiling();
    PlanTiles(batch, arithmetic_.sizes[size].kernels, {most_tiles_, spare}, tiling);
    const auto tiles = static_cast<int>(tiling.tiles.size());
    busy_tiles_ += tiles;
    absl::Status status = (*runner)->Run(arithmetic_.sizes[size], tables_[size].get());
    busy_tiles_ -= tiles;
    GiveBack(*std::move(runner), status);
    return status;
  }

  bool lost() const override {
    const std::scoped_lock lock(mutex_);
    return !lost_.ok() ||
           std::ranges::any_of(keys_, [](const auto& pool) { return pool->failed(); });
  }

 private:
  absl::Status StartSize(int size) {
    const SizedArithmetic& arithmetic = arithmetic_.sizes[size];
    const KernelSet& kernels = arithmetic.kernels;
    for (const Kernel& kernel : {kernels.one_key_power, kernels.any_key_power, kernels.finish}) {
      if (kernel.entry == nullptr) continue;
      if (absl::Status installed = device_->Install(kernel); !installed.ok()) return installed;
    }
    absl::StatusOr<Memory> tables = CopyToDevice(arithmetic.tables);
    if (!tables.ok()) return tables.status();
    tables_[size] = *std::move(tables);
    absl::StatusOr<std::unique_ptr<KeyPool>> keys = KeyPool::Create(*device_, arithmetic);
    if (!keys.ok()) return keys.status();
    keys_[size] = *std::move(keys);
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
  const int full_tiles_, most_tiles_;  // In one batch.
  std::array<Memory, kDeviceSizeClasses> tables_;
  std::array<std::unique_ptr<KeyPool>, kDeviceSizeClasses> keys_;
  std::atomic<int> busy_tiles_ = 0;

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
