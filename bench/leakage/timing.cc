// Times two classes of secret in random order, and fails if Welch's t tells them apart.
#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <functional>
#include <memory>
#include <random>
#include <span>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_format.h"
#include "base/parallel.h"
#include "bench/leakage/extreme_keys.h"
#include "bench/leakage/welch.h"
#include "cpu/cpu_engine.h"
#include "gpu/gpu_engine.h"
#include "rsa/encryption_padding.h"
#include "rsa/test_keys.h"

namespace stampede::bench {
namespace {

constexpr double kThreshold = 4.5;
constexpr int kEngineSamples = 100'000;
constexpr int kPaddingSamples = 500'000;
constexpr size_t kBlockSize = 256;
constexpr size_t kMessageSize = 32;

// Each class has this many cases. A fixed class repeats one, so that both use the caches alike.
constexpr int kCases = 64;

struct Case {
  bool first_class = false;
  Bytes block;
  std::shared_ptr<const PrivateKey> key;
  std::unique_ptr<ResidentKey> resident;
};

// Makes the cases in random order, so that their addresses say nothing of their classes.
std::vector<Case> MakeCases(const std::function<void(Case&, int index)>& fill) {
  std::vector<int> order(2 * kCases);
  for (int i = 0; i < 2 * kCases; ++i) order[i] = i;
  std::ranges::shuffle(order, std::mt19937(std::random_device{}()));
  std::vector<Case> cases;
  for (const int index : order) {
    cases.emplace_back().first_class = index < kCases;
    fill(cases.back(), index);
  }
  return cases;
}

// Times `subject` on a fresh copy of a random case's block, `count` times.
std::vector<Sample> Collect(const std::vector<Case>& cases, int count, int threads,
                            const std::function<void(const Case&, std::span<uint8_t>)>& subject) {
  std::vector<Sample> samples(count);
  InParallel(threads, threads, [&](size_t thread) {
    std::mt19937 random(std::random_device{}());
    Bytes block(kBlockSize);
    for (size_t i = thread; i < samples.size(); i += threads) {
      const Case& chosen = cases[random() % cases.size()];
      std::ranges::copy(chosen.block, block.begin());
      const auto start = std::chrono::steady_clock::now();
      subject(chosen, block);
      const std::chrono::duration<double, std::nano> time =
          std::chrono::steady_clock::now() - start;
      samples[i] = {chosen.first_class, time.count()};
    }
  });
  return samples;
}

// Prints a row, and returns whether the classes differ.
bool Differ(std::string_view name, const std::vector<Sample>& samples) {
  const Welch all = CompareClasses(samples, 1), quick = CompareClasses(samples, 0.9);
  absl::PrintF("%-48s %8d %9.2f %9.2f %12.1f\n", name, samples.size(), all.t, quick.t,
               kThreshold * std::min(all.standard_error, quick.standard_error));
  return !(std::abs(all.t) < kThreshold && std::abs(quick.t) < kThreshold);
}

bool EngineLeaks(Engine& engine) {
  const auto fixed_key = SparseKey(8 * kBlockSize);
  const std::vector<Case> cases = MakeCases([&](Case& one, int index) {
    one.key = one.first_class ? fixed_key : TestKey(4 * kBlockSize, 4 * kBlockSize, 65537, index);
    one.block = TestInput(one.key->public_key(), index);
    if (one.first_class) {
      std::ranges::fill(one.block, 0);
      one.block.back() = 2;
    }
    one.resident = engine.Load(*one.key).value();
  });
  const auto run = [&](const Case& one, std::span<uint8_t> input) {
    std::array<uint8_t, kBlockSize> output;
    Operation operation = {one.resident.get(), input.data(), output.data()};
    CHECK(engine.Run({&operation, 1}).ok() && operation.verified);
  };
  return Differ(engine.info().kind + " engine: fixed against random key and input",
                Collect(cases, kEngineSamples, engine.info().concurrency, run));
}

// The first class gets what `pad` makes of a random block, and the second a random block.
std::vector<Case> PaddingCases(const std::function<void(std::span<uint8_t>)>& pad) {
  return MakeCases([&](Case& one, int index) {
    one.key = TestKey(4 * kBlockSize, 4 * kBlockSize);
    one.block = TestInput(one.key->public_key(), index);
    if (one.first_class) pad(one.block);
  });
}

void PadOaep(std::span<uint8_t> block) {
  const std::span seed = block.subspan(1, DigestSize(Hash::kSha256));
  const std::span data = block.subspan(1 + seed.size());
  block[0] = 0;
  std::ranges::fill(data.first(data.size() - kMessageSize), 0);
  DigestBuffer buffer;
  std::ranges::copy(Digest(Hash::kSha256, ByteView(), buffer), data.begin());
  data[data.size() - kMessageSize - 1] = 1;
  XorWithMgf1(Hash::kSha256, seed, data);
  XorWithMgf1(Hash::kSha256, data, seed);
}

void PadPkcs1v15(std::span<uint8_t> block) {
  std::ranges::replace(block, 0, 1);
  block[0] = block[block.size() - kMessageSize - 1] = 0;
  block[1] = 2;
}

// Fails too if a planted leak goes unseen, since the machine is then too noisy to tell.
bool PaddingsLeak() {
  const auto differ = [](std::string_view name, const auto& pad, const auto& decode) {
    return Differ(name, Collect(PaddingCases(pad), kPaddingSamples, 1, decode));
  };
  const auto oaep = [](const Case&, std::span<uint8_t> block) {
    DecodeOaep({Hash::kSha256, Hash::kSha256, {}}, block);
  };
  const Bytes ciphertext(kBlockSize, 1);
  const auto pkcs1v15 = [&](const Case& one, std::span<uint8_t> block) {
    DecodePkcs1v15(*one.key, ciphertext, block);
  };
  const auto planted = [&](const Case& one, std::span<uint8_t> block) {
    DigestBuffer buffer;
    if (block[0] != 0) Digest(Hash::kSha256, block.first(1), buffer);
    pkcs1v15(one, block);
  };
  const auto zero_first_byte = [](std::span<uint8_t> block) { block[0] = 0; };

  bool leaks = differ("OAEP: good against bad", PadOaep, oaep);
  leaks |= differ("OAEP: bad with a first byte of 0 against other", zero_first_byte, oaep);
  leaks |= differ("PKCS#1 v1.5: good against bad", PadPkcs1v15, pkcs1v15);
  leaks |= !differ("planted leak: one more hash for a bad block", PadPkcs1v15, planted);
  return leaks;
}

int Main() {
  absl::PrintF("%-48s %8s %9s %9s %12s\n", "", "samples", "t", "t of 90%", "resolves ns");
  bool leaks = PaddingsLeak();
  CpuEngine cpu;
  leaks |= EngineLeaks(cpu);
  const auto gpus = engine::gpu::CreateEngines({.devices = {0}});
  if (absl::IsUnavailable(gpus.status())) {
    absl::PrintF("Skipped the GPU: %s\n", gpus.status().message());
  } else {
    leaks |= EngineLeaks(*gpus.value().front());
  }
  absl::PrintF("%s\n", leaks ? "FAILED" : "Passed");
  return leaks ? 1 : 0;
}

}  // namespace
}  // namespace stampede::bench

int main() { return stampede::bench::Main(); }
