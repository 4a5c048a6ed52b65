#include "bench/measure.h"

#include <openssl/evp.h>
#include <openssl/rand.h>
#include <openssl/rsa.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <memory>
#include <random>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/log/check.h"
#include "absl/status/status.h"
#include "base/openssl.h"
#include "base/parallel.h"
#include "cpu/cpu_engine.h"
#include "rsa/evp_key.h"

namespace stampede::bench {
namespace {

using std::chrono::steady_clock;

// One thread's inputs and outputs.
class Blocks {
 public:
  Blocks(size_t count, size_t size) : size_(size), inputs_(count * size), outputs_(count * size) {
    CHECK_EQ(RAND_bytes(inputs_.data(), static_cast<int>(inputs_.size())), 1);
    for (size_t i = 0; i < count; ++i) inputs_[i * size] = 0;  // So that it is below the modulus.
  }

  const uint8_t* input(size_t i) const { return &inputs_[i * size_]; }
  uint8_t* output(size_t i) { return &outputs_[i * size_]; }

  absl::Status Verify(size_t i, const PublicKey& key) {
    const EvpKeyContext context(EVP_PKEY_CTX_new(ToEvpKey(key).get(), nullptr));
    const bool right = EVP_PKEY_verify_init(context.get()) == 1 &&
                       EVP_PKEY_CTX_set_rsa_padding(context.get(), RSA_NO_PADDING) == 1 &&
                       EVP_PKEY_verify(context.get(), output(i), size_, input(i), size_) == 1;
    return right ? absl::OkStatus() : absl::DataLossError("OpenSSL rejects a result");
  }

 private:
  size_t size_;
  Bytes inputs_, outputs_;
};

}  // namespace

absl::StatusOr<Measurement> Time(int threads, int batch_size, Seconds duration,
                                 absl::FunctionRef<absl::Status(size_t)> round) {
  if (absl::Status warm = TryInParallel(threads, threads, round); !warm.ok()) return warm;

  std::vector<std::vector<Seconds>> times(threads);
  const steady_clock::time_point start = steady_clock::now();
  absl::Status status = TryInParallel(threads, threads, [&](size_t thread) {
    steady_clock::time_point now = steady_clock::now();
    do {
      if (absl::Status ran = round(thread); !ran.ok()) return ran;
      const steady_clock::time_point before = std::exchange(now, steady_clock::now());
      times[thread].emplace_back(now - before);
    } while (now - start < duration);
    return absl::OkStatus();
  });
  const Seconds elapsed = steady_clock::now() - start;
  if (!status.ok()) return status;

  std::vector<Seconds> all;
  for (const std::vector<Seconds>& some : times) all.insert(all.end(), some.begin(), some.end());
  std::ranges::sort(all);
  return Measurement{.batch_size = batch_size,
                     .in_flight = threads,
                     .operations_per_second = batch_size * (all.size() / elapsed.count()),
                     .median_batch_ms = all[all.size() / 2].count() * 1000};
}

absl::StatusOr<Measurement> MeasureEngine(Engine& engine, const Keys& keys, int batch_size,
                                          int in_flight, Seconds duration) {
  const int largest = engine.capacity(keys[0]->size_class()).batch_size;
  batch_size = batch_size == 0 ? largest : std::min(batch_size, largest);
  const int threads = in_flight == 0 ? engine.info().concurrency : in_flight;

  std::vector<std::unique_ptr<ResidentKey>> residents(keys.size());
  absl::Status status = TryInParallel(keys.size(), UsableCores(), [&](size_t i) {
    absl::StatusOr<std::unique_ptr<ResidentKey>> resident = engine.Load(*keys[i]);
    if (!resident.ok()) return resident.status();
    residents[i] = *std::move(resident);
    return absl::OkStatus();
  });
  if (!status.ok()) return status;

  std::vector<Blocks> blocks;
  std::vector<std::vector<Operation>> batches(threads);
  std::vector<size_t> last_keys(threads);
  std::minstd_rand random(std::random_device{}());
  for (int thread = 0; thread < threads; ++thread) {
    Blocks& own = blocks.emplace_back(batch_size, keys[0]->public_key().size());
    for (int i = 0; i < batch_size; ++i) {
      last_keys[thread] = random() % keys.size();
      batches[thread].push_back({residents[last_keys[thread]].get(), own.input(i), own.output(i)});
    }
  }

  absl::StatusOr<Measurement> measurement = Time(threads, batch_size, duration, [&](size_t thread) {
    absl::Status ran = engine.Run(batches[thread]);
    if (!std::ranges::all_of(batches[thread], &Operation::verified)) {
      ran.Update(absl::DataLossError("a result failed its check"));
    }
    return ran;
  });
  status = measurement.status();
  for (int thread = 0; thread < threads; ++thread) {
    status.Update(blocks[thread].Verify(batch_size - 1, keys[last_keys[thread]]->public_key()));
  }
  return status.ok() ? measurement : status;
}

absl::StatusOr<Measurement> MeasureOpenSsl(const PrivateKey& key, Seconds duration) {
  const int threads = UsableCores();
  const size_t size = key.public_key().size();
  std::vector<EvpKeyContext> contexts;
  std::vector<Blocks> blocks;
  for (int thread = 0; thread < threads; ++thread) {
    EVP_PKEY_CTX* context =
        contexts.emplace_back(EVP_PKEY_CTX_new(ToEvpKey(key).get(), nullptr)).get();
    CHECK_EQ(EVP_PKEY_sign_init(context), 1);
    CHECK_EQ(EVP_PKEY_CTX_set_rsa_padding(context, RSA_NO_PADDING), 1);
    blocks.emplace_back(1, size);
  }
  absl::StatusOr<Measurement> measurement = Time(threads, 1, duration, [&](size_t thread) {
    size_t written = size;
    const int signed_ok = EVP_PKEY_sign(contexts[thread].get(), blocks[thread].output(0), &written,
                                        blocks[thread].input(0), size);
    return signed_ok == 1 ? absl::OkStatus() : absl::InternalError("OpenSSL failed to sign");
  });
  absl::Status status = measurement.status();
  status.Update(blocks[0].Verify(0, key.public_key()));
  return status.ok() ? measurement : status;
}

}  // namespace stampede::bench
