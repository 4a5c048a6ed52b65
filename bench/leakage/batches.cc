// usage: leakage-batches random|sparse|dense|control [ARITHMETIC]
// Launches each of its kernels once, for counts.sh to profile. Only the secrets depend on the
// argument, except that `control` has another public exponent, which does change the work.
#include <iostream>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "bench/leakage/extreme_keys.h"
#include "gpu/gpu_engine.h"
#include "rsa/test_keys.h"

namespace stampede::bench {
namespace {

std::shared_ptr<const PrivateKey> KeyFor(std::string_view secrets, KeySize size) {
  if (secrets == "sparse") return SparseKey(size);
  if (secrets == "dense") return DenseKey(size);
  return TestKeyOfSize(size, secrets == "control" ? 3 : 65537);
}

// 0 for the sparse key, and n - 1 for the dense one.
Bytes InputFor(std::string_view secrets, const PublicKey& key, int index) {
  if (secrets == "sparse") return Bytes(key.size());
  if (secrets != "dense") return TestInput(key, index);
  Bytes input(key.modulus().begin(), key.modulus().end());
  --input.back();
  return input;
}

// The engine takes each resident copy for another key, so `copies` picks the kernel.
void RunFullBatch(Engine& engine, std::string_view secrets, const PrivateKey& key, int copies) {
  std::vector<std::unique_ptr<ResidentKey>> residents(copies);
  for (auto& resident : residents) resident = engine.Load(key).value();
  const int size = engine.capacity(key.size_class()).batch_size;
  std::vector<Bytes> inputs(size), outputs(size, Bytes(key.public_key().size()));
  std::vector<Operation> batch(size);
  for (int i = 0; i < size; ++i) {
    inputs[i] = InputFor(secrets, key.public_key(), i);
    batch[i] = {residents[i % copies].get(), inputs[i].data(), outputs[i].data()};
  }
  CHECK_OK(engine.Run(batch));
  for (const Operation& operation : batch) CHECK(operation.verified);
  CHECK(ReferencePublicOperation(key.public_key(), outputs.back()) == inputs.back());
}

int Main(std::string_view secrets, const char* arithmetic) {
  if (secrets != "random" && secrets != "sparse" && secrets != "dense" && secrets != "control") {
    std::cerr << "usage: leakage-batches random|sparse|dense|control [ARITHMETIC]\n";
    return 2;
  }
  const auto engines = engine::gpu::CreateEngines({.arithmetic = arithmetic, .devices = {0}});
  if (!engines.ok()) {
    std::cerr << engines.status().message() << "\n";
    return 1;
  }
  for (const KeySize size : kKernelSizes) {
    const auto key = KeyFor(secrets, size);
    for (const int copies : {1, 256}) RunFullBatch(*engines->front(), secrets, *key, copies);
  }
  return 0;
}

}  // namespace
}  // namespace stampede::bench

int main(int argc, char** argv) {
  return stampede::bench::Main(argc == 2 || argc == 3 ? argv[1] : "", argc == 3 ? argv[2] : "");
}
