#include "server/core/known_answers.h"

#include <openssl/bn.h>

#include <algorithm>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "base/openssl.h"
#include "base/parallel.h"

namespace stampede {
namespace {

// A random answer, and the input that the private operation must turn into it.
struct Puzzle {
  explicit Puzzle(const PublicKey& key)
      : answer(key.size()), input(key.size()), output(key.size()) {
    const BigNum n = ToBigNum(key.modulus()), x = NewBigNum(), power = NewBigNum();
    CHECK(BN_rand_range(x.get(), n.get()));
    CHECK(BN_mod_exp(power.get(), x.get(), NewBigNum(key.exponent()).get(), n.get(),
                     NewBigNumContext().get()));
    BN_bn2binpad(x.get(), answer.data(), answer.size());
    BN_bn2binpad(power.get(), input.data(), input.size());
  }

  Bytes answer, input;
  SecretBytes output;  // A wrong one would give the key away.
};

void TryBatch(const EngineSet& engines, int engine_index, std::span<Candidate* const> keys) {
  std::vector<Puzzle> puzzles;
  puzzles.reserve(keys.size());
  std::vector<Operation> operations;
  for (const Candidate* key : keys) {
    const KeyHandle& handle = *key->value();
    Puzzle& puzzle = puzzles.emplace_back(handle.key().public_key());
    operations.push_back({.key = handle.resident(engine_index),
                          .input = puzzle.input.data(),
                          .output = puzzle.output.data(),
                          .way = Way::kBoth});
  }
  Engine& engine = engines[engine_index];
  const absl::Status status = engine.Run(operations);
  for (size_t i = 0; i < keys.size(); ++i) {
    if (!status.ok()) {
      *keys[i] = absl::InternalError(
          absl::StrCat(engine.info().device, " failed its self-test: ", status.message()));
    } else if (!operations[i].verified ||
               !std::ranges::equal(puzzles[i].output, puzzles[i].answer)) {
      *keys[i] = absl::InternalError(
          absl::StrCat("the self-test on ", engine.info().device,
                       " gave a wrong result; the key is damaged or the hardware is faulty"));
    }
  }
}

void TryClass(const EngineSet& engines, int engine_index, SizeClass size_class,
              std::span<Candidate* const> keys) {
  const size_t threads = engines[engine_index].info().concurrency;
  const size_t batch_size = std::min<size_t>(engines[engine_index].capacity(size_class).batch_size,
                                             (keys.size() + threads - 1) / threads);
  InParallel((keys.size() + batch_size - 1) / batch_size, threads, [&](size_t batch) {
    const auto rest = keys.subspan(batch * batch_size);
    TryBatch(engines, engine_index, rest.first(std::min(batch_size, rest.size())));
  });
}

}  // namespace

void SelfTest(const EngineSet& engines, std::span<Candidate> keys) {
  for (int c = 0; c < kSizeClasses; ++c) {
    const auto size_class = static_cast<SizeClass>(c);
    for (int index = 0; index < engines.size(); ++index) {
      const bool at_home = EngineSet::KindOf(index) == engines.HomeOf(size_class);
      if (!at_home && index != EngineSet::kCpuIndex) continue;
      std::vector<Candidate*> to_try;
      for (Candidate& key : keys) {
        if (key.ok() && (*key)->key().size_class() == size_class) to_try.push_back(&key);
      }
      if (to_try.empty()) break;
      TryClass(engines, index, size_class, std::span(to_try).first(at_home ? to_try.size() : 1));
    }
  }
}

}  // namespace stampede
