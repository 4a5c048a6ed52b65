#include "cpu/vector_engine.h"

#include <openssl/crypto.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/secret_bytes.h"
#include "engine/device/device_engine.h"
#include "engine/device/host_device.h"
#include "engine/positional/positional_arithmetic.h"

namespace stampede {
namespace {

struct BothKeys final : ResidentKey {
  std::unique_ptr<ResidentKey> openssl;
  std::unique_ptr<ResidentKey> pipeline;  // Null for SizeClass::kLarger.
  size_t size = 0;                        // Of the modulus.
};

const BothKeys& KeysOf(const Operation& item) { return static_cast<const BothKeys&>(*item.key); }

absl::Status RunOn(Engine& engine, std::unique_ptr<ResidentKey> BothKeys::* key,
                   std::span<Operation> batch) {
  std::vector<Operation> inner(batch.begin(), batch.end());
  for (Operation& item : inner) item.key = (KeysOf(item).*key).get();
  absl::Status status = engine.Run(inner);
  for (size_t i = 0; i < batch.size(); ++i) batch[i].verified = inner[i].verified;
  return status;
}

class VectorEngine final : public Engine {
 public:
  VectorEngine(const engine::PositionalKernels& kernels, const VectorEngineOptions& options)
      : options_(options),
        team_items_(kernels.sizes[0].kernels.any_key_power.items_in_step / 2),
        openssl_(options.concurrency),
        // A host device fails at nothing.
        pipeline_(engine::CreateDeviceEngine(engine::NewHostDevice(),
                                             engine::PositionalArithmetic(kernels),
                                             {.batches_in_flight = options.concurrency})
                      .value()),
        info_(openssl_.info()) {
    info_.arithmetic = kernels.name;
  }

  const EngineInfo& info() const override { return info_; }

  EngineCapacity capacity(SizeClass size_class) const override {
    const EngineCapacity base = openssl_.capacity(size_class);
    const int most = pipeline_->capacity(size_class).batch_size;
    if (most == 0) return base;
    // A batch is whole teams, and takes about as long as OpenSSL's.
    const int teams = static_cast<int>(base.batch_size * options_.speed) / team_items_;
    return {.batch_size = std::clamp(teams * team_items_, team_items_, most),
            .operations_per_second = static_cast<int>(base.operations_per_second * options_.speed)};
  }

  absl::StatusOr<std::unique_ptr<ResidentKey>> Load(const PrivateKey& key) override {
    auto keys = std::make_unique<BothKeys>();
    keys->size = key.public_key().size();
    keys->openssl = openssl_.Load(key).value();
    if (pipeline_->capacity(key.size_class()).batch_size > 0) {
      keys->pipeline = pipeline_->Load(key).value();  // Any exponent fits fixed windows.
    }
    return keys;
  }

  absl::Status Run(std::span<Operation> batch) override {
    const auto asks = [&](Way way) { return std::ranges::count(batch, way, &Operation::way) > 0; };
    if (KeysOf(batch[0]).pipeline == nullptr || asks(Way::kIndependent)) return OnOpenSsl(batch);
    if (asks(Way::kBoth)) return OnBoth(batch);
    return std::ssize(batch) < options_.smallest_batch ? OnOpenSsl(batch) : OnPipeline(batch);
  }

 private:
  absl::Status OnOpenSsl(std::span<Operation> batch) {
    return RunOn(openssl_, &BothKeys::openssl, batch);
  }
  absl::Status OnPipeline(std::span<Operation> batch) {
    return RunOn(*pipeline_, &BothKeys::pipeline, batch);
  }

  absl::Status OnBoth(std::span<Operation> batch) {
    std::vector<Operation> twins(batch.begin(), batch.end());
    std::vector<SecretBytes> outputs;
    for (Operation& twin : twins) twin.output = outputs.emplace_back(KeysOf(twin).size).data();
    absl::Status status = OnOpenSsl(twins);
    status.Update(OnPipeline(batch));
    for (size_t i = 0; i < batch.size(); ++i) {
      batch[i].verified &= status.ok() && twins[i].verified &&
                           CRYPTO_memcmp(batch[i].output, twins[i].output, outputs[i].size()) == 0;
    }
    return status;
  }

  const VectorEngineOptions options_;
  const int team_items_;  // So many of two primes run side by side.
  CpuEngine openssl_;
  const std::unique_ptr<Engine> pipeline_;
  EngineInfo info_;
};

}  // namespace

std::unique_ptr<Engine> NewVectorEngine(const engine::PositionalKernels& kernels,
                                        const VectorEngineOptions& options) {
  return std::make_unique<VectorEngine>(kernels, options);
}

}  // namespace stampede
