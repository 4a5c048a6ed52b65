// usage: leakage-timing [SECONDS]
// Fails if time tells two classes of secret apart. Each row lasts up to SECONDS, by default 3.
#include <openssl/rand.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "bench/leakage/classes.h"
#include "bench/leakage/extreme_keys.h"
#include "cpu/cpu_engine.h"
#include "gpu/gpu_engine.h"
#include "rsa/encryption_padding.h"
#include "rsa/test_keys.h"

namespace stampede::bench {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr size_t kBlockSize = 256;
constexpr size_t kMessageSize = 32;

struct BatchCase {
  bool first_class = false;
  std::vector<std::unique_ptr<ResidentKey>> residents;
  std::vector<Bytes> inputs;
};

// The first class has a sparse key and the input 2, and the second random keys and inputs. An
// engine takes each resident copy for another key, so many `copies` pick the any-key kernel.
bool EngineLeaks(Engine& engine, KeySize size, int items, int copies, Seconds duration) {
  constexpr int kCases = 4;
  const auto fixed_key = SparseKey(size);
  const size_t bytes = fixed_key->public_key().size();
  auto cases = MakeCases<BatchCase>(kCases, [&](BatchCase& one, int index) {
    for (int i = 0; i < copies; ++i) {
      const auto key =
          one.first_class ? fixed_key : TestKeyOfSize(size, 65537, (index + i) % kCases);
      one.residents.push_back(engine.Load(*key).value());
    }
    for (int i = 0; i < items; ++i) {
      Bytes& input = one.inputs.emplace_back(bytes);
      input.back() = 2;
      // Its first byte stays zero, so it is below any modulus.
      if (!one.first_class) CHECK_EQ(RAND_bytes(&input[1], static_cast<int>(bytes) - 1), 1);
    }
  });
  std::vector<Bytes> blocks(items);
  std::vector<Operation> batch(items);
  const auto prepare = [&](const BatchCase& one) {
    for (int i = 0; i < items; ++i) {
      blocks[i] = one.inputs[i];
      batch[i] = {one.residents[i % copies].get(), blocks[i].data(), blocks[i].data()};
    }
  };
  const auto run = [&](const BatchCase& /*one*/) {
    CHECK(engine.Run(batch).ok() && batch.back().verified);
  };
  return Differ(absl::StrFormat("%s, %d primes of %d bits: %d items, %d keys", engine.info().kind,
                                size.primes, size.prime_bits, items, copies),
                Collect(cases, duration, prepare, run));
}

bool GpuLeaks(Engine& gpu, Seconds duration) {
  constexpr int kManyKeys = 64;
  bool leaks = false;
  for (const KeySize size : kKernelSizes) {
    const int full = gpu.capacity(SizeClassOf(size)).batch_size;
    leaks |= EngineLeaks(gpu, size, 1, 1, duration);
    leaks |= EngineLeaks(gpu, size, full, 1, duration);
    leaks |= EngineLeaks(gpu, size, full, kManyKeys, duration);
  }
  return leaks;
}

struct BlockCase {
  bool first_class = false;
  Bytes block;
};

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
bool PaddingsLeak(Seconds duration) {
  const auto key = TestKeyOfSize(kKeySizes[0]);
  Bytes block;
  // The first class gets what `pad` makes of a random block, and the second a random block.
  const auto differ = [&](std::string_view name, const auto& pad, const auto& decode) {
    auto cases = MakeCases<BlockCase>(64, [&](BlockCase& one, int index) {
      one.block = TestInput(key->public_key(), index);
      if (one.first_class) pad(one.block);
    });
    return Differ(name, Collect(
                            cases, duration, [&](const BlockCase& one) { block = one.block; },
                            [&](const BlockCase& /*one*/) { decode(); }));
  };
  const auto oaep = [&] { DecodeOaep({Hash::kSha256, Hash::kSha256, {}}, block); };
  const Bytes ciphertext(kBlockSize, 1);
  const auto pkcs1v15 = [&] { DecodePkcs1v15(*key, ciphertext, block); };
  const auto planted = [&] {
    DigestBuffer buffer;
    if (block[0] != 0) Digest(Hash::kSha256, ByteView(block).first(1), buffer);
    pkcs1v15();
  };
  const auto zero_first_byte = [](std::span<uint8_t> bytes) { bytes[0] = 0; };

  bool leaks = differ("OAEP: good against bad", PadOaep, oaep);
  leaks |= differ("OAEP: bad with a first byte of 0 against other", zero_first_byte, oaep);
  leaks |= differ("PKCS#1 v1.5: good against bad", PadPkcs1v15, pkcs1v15);
  leaks |= !differ("planted leak: one more hash for a bad block", PadPkcs1v15, planted);
  return leaks;
}

int Main(Seconds duration) {
  absl::PrintF("%-52s %8s %9s %9s %12s\n", "", "samples", "t", "t of 90%", "resolves ns");
  bool leaks = PaddingsLeak(duration);
  CpuEngine cpu;
  for (const KeySize size : kKernelSizes) leaks |= EngineLeaks(cpu, size, 1, 1, duration);
  const auto gpus = engine::gpu::CreateEngines({.devices = {0}});
  if (absl::IsUnavailable(gpus.status())) {
    absl::PrintF("Skipped the GPU: %s\n", gpus.status().message());
  } else {
    leaks |= GpuLeaks(*gpus.value().front(), duration);
  }
  absl::PrintF("%s\n", leaks ? "FAILED" : "Passed");
  return leaks ? 1 : 0;
}

}  // namespace
}  // namespace stampede::bench

int main(int argc, char** argv) {
  double seconds = 3;
  if (argc > 2 || (argc == 2 && !absl::SimpleAtod(argv[1], &seconds))) {
    std::cerr << "usage: leakage-timing [SECONDS]\n";
    return 2;
  }
  return stampede::bench::Main(std::chrono::duration<double>(seconds));
}
