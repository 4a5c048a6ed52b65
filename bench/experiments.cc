#include "bench/experiments.h"

#include <openssl/bn.h>
#include <openssl/rand.h>

#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_format.h"
#include "base/openssl.h"
#include "cpu/cpu_engine.h"
#include "engine/positional/chain_run.h"
#include "gpu/device/cuda_device.h"
#include "gpu/experiments/chains.h"

namespace stampede::bench {
namespace {

struct Experiment {
  std::string_view name;
  engine::ChainSteps steps;
  int operations;  // That one chain counts as.
  std::vector<engine::Chain> (*chains)();
};

constexpr Experiment kExperiments[] = {
    {"multiply", {0, 1000}, 1000, engine::gpu::CudaTwoPassChains},
    {"square", {1000, 0}, 1000, engine::gpu::CudaTwoPassChains},
    {"power-65537", {16, 1}, 1, engine::gpu::CudaBarrettChains},
};

// Odd, and with the given first byte.
Bytes RandomNumber(int bits, uint8_t first_byte) {
  Bytes number(bits / 8);
  CHECK_EQ(RAND_bytes(number.data(), bits / 8), 1);
  number.front() = first_byte;
  number.back() |= 1;
  return number;
}

absl::StatusOr<Measurement> TimeGpu(engine::Device& device, const engine::Chain& chain,
                                    engine::ChainSteps steps, Seconds duration) {
  // A stream sleeps between its polls, so others must have work queued meanwhile.
  constexpr int kStreams = 4, kBlocksPerMultiprocessor = 12, kStepsPerWait = 1000;
  const int launches = kStepsPerWait / (steps.squarings + steps.multiplications);
  const int bits = 32 * chain.limbs;
  std::vector<Bytes> numbers(61);
  for (Bytes& number : numbers) number = RandomNumber(bits, 0x7f);
  std::vector<engine::ChainRun> runs;
  for (int stream = 0; stream < kStreams; ++stream) {
    absl::StatusOr<engine::ChainRun> run =
        engine::ChainRun::Create(device, chain, steps, RandomNumber(bits, 0xc3), numbers,
                                 kBlocksPerMultiprocessor * device.multiprocessors());
    if (!run.ok()) return run.status();
    runs.push_back(*std::move(run));
  }
  absl::StatusOr<Measurement> measurement =
      Time(kStreams, launches * runs[0].items(), duration,
           [&](size_t stream) { return runs[stream].Launch(launches); });
  absl::Status status = measurement.status();
  for (engine::ChainRun& run : runs) status.Update(run.Verify());
  return status.ok() ? measurement : status;
}

absl::StatusOr<Measurement> TimeOpenSsl(int bits, engine::ChainSteps steps, Seconds duration) {
  constexpr int kChains = 16;
  const OpenSslPtr<BN_MONT_CTX, BN_MONT_CTX_free> ring(BN_MONT_CTX_new());
  CHECK(BN_MONT_CTX_set(ring.get(), ToBigNum(RandomNumber(bits, 0xc3)).get(),
                        NewBigNumContext().get()));
  const BigNum number = ToBigNum(RandomNumber(bits, 0x7f));
  return Time(UsableCores(), kChains, duration, [&](size_t /*thread*/) {
    const BigNumContext context = NewBigNumContext();
    const BigNum x = NewBigNum();
    for (int chain = 0; chain < kChains; ++chain) {
      CHECK(BN_copy(x.get(), number.get()));
      for (int step = 0; step < steps.squarings + steps.multiplications; ++step) {
        const BIGNUM* factor = step < steps.squarings ? x.get() : number.get();
        CHECK(BN_mod_mul_montgomery(x.get(), x.get(), factor, ring.get(), context.get()));
      }
    }
    return absl::OkStatus();
  });
}

// Null if the machine has no GPU.
absl::StatusOr<std::unique_ptr<engine::Device>> OpenFirstGpu() {
  const absl::StatusOr<int> count = engine::gpu::CountCudaDevices();
  if (absl::IsUnavailable(count.status())) {
    std::cerr << "Skipping the GPU: " << count.status().message() << "\n";
    return nullptr;
  }
  if (!count.ok()) return count.status();
  absl::StatusOr<engine::gpu::CudaDevice> gpu = engine::gpu::OpenCudaDevice(0);
  if (!gpu.ok()) return gpu.status();
  return std::move(gpu->device);
}

}  // namespace

absl::Status RunExperiments(Seconds each, bool json, std::ostream& out) {
  const absl::StatusOr<std::unique_ptr<engine::Device>> device = OpenFirstGpu();
  if (!device.ok()) return device.status();
  if (!json) {
    out << absl::StrFormat("%-12s %5s %-12s %14s  %s\n", "experiment", "bits", "arithmetic",
                           "operations/s", "device");
  }

  absl::Status status;
  for (const Experiment& experiment : kExperiments) {
    const auto print = [&](int bits, std::string_view arithmetic, std::string_view on,
                           const absl::StatusOr<Measurement>& result) {
      status.Update(result.status());
      if (!result.ok()) return;
      const double rate = result->operations_per_second * experiment.operations;
      if (json) {
        out << nlohmann::ordered_json{{"experiment", experiment.name},
                                      {"bits", bits},
                                      {"arithmetic", arithmetic},
                                      {"device", on},
                                      {"operations_per_second", rate}};
      } else {
        out << absl::StrFormat("%-12s %5d %-12s %14.0f  %s", experiment.name, bits, arithmetic,
                               rate, on);
      }
      out << '\n' << std::flush;
    };
    std::set<int> sizes;
    for (const engine::Chain& chain : experiment.chains()) {
      const int bits = 32 * chain.limbs;
      if (sizes.insert(bits).second) {
        print(bits, CpuEngine::kArithmetic, CpuEngine().info().device,
              TimeOpenSsl(bits, experiment.steps, each));
      }
      if (*device != nullptr) {
        print(bits, chain.arithmetic, (*device)->name(),
              TimeGpu(**device, chain, experiment.steps, each));
      }
      if (!status.ok()) return status;
    }
  }
  return status;
}

}  // namespace stampede::bench
