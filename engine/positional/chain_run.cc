#include "engine/positional/chain_run.h"

#include <openssl/bn.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "absl/log/check.h"
#include "base/openssl.h"
#include "engine/positional/make_prime.h"
#include "engine/positional/prime.h"

namespace stampede::engine {
namespace {

// A number's block and its result's limbs. Load and Store both divide by W, and each product by R.
void Solve(const Chain& chain, ChainSteps steps, const BIGNUM* m, ByteView number, uint8_t* block,
           uint8_t* limbs) {
  const BigNumContext context = NewBigNumContext();
  const auto over_power_of_two = [&](const BigNum& x, int bits) {
    BigNum result = NewBigNum();
    CHECK(BN_set_bit(result.get(), bits));
    CHECK(BN_mod_inverse(result.get(), result.get(), m, context.get()));
    CHECK(BN_mod_mul(result.get(), result.get(), x.get(), m, context.get()));
    return result;
  };
  const int width = 32 * chain.limbs;
  const BigNum x = ToBigNum(number), exponent = NewBigNum(), power = NewBigNum();
  CHECK(BN_set_bit(exponent.get(), steps.squarings));
  CHECK(BN_add_word(exponent.get(), steps.multiplications));
  CHECK(BN_mod_exp(power.get(), over_power_of_two(x, chain.radix_bits).get(), exponent.get(), m,
                   context.get()));
  CHECK(BN_lshift(power.get(), power.get(), chain.radix_bits));
  CHECK_GT(BN_bn2lebinpad(over_power_of_two(power, width).get(), limbs, width / 8), 0);
  CHECK_GT(BN_bn2binpad(x.get(), block, width / 8), 0);  // The high half, so x * W.
}

// Fills `bytes` with copies of its first `period`.
void Repeat(Bytes& bytes, size_t period) {
  for (size_t i = period; i < bytes.size(); ++i) bytes[i] = bytes[i - period];
}

}  // namespace

absl::StatusOr<ChainRun> ChainRun::Create(Device& device, const Chain& chain, ChainSteps steps,
                                          ByteView modulus, std::span<const Bytes> numbers,
                                          int blocks) {
  const size_t size = chain.limbs * sizeof(uint32_t), items = blocks * chain.kernel.items;
  ChainRun run;
  run.kernel_ = chain.kernel;
  run.blocks_ = blocks;
  run.expected_.resize(items * size);
  Bytes inputs(2 * items * size), job(sizeof steps + positional::kPrimeNumbers * size);
  for (size_t i = 0; i < std::min(items, numbers.size()); ++i) {
    Solve(chain, steps, ToBigNum(modulus).get(), numbers[i], &inputs[2 * i * size],
          &run.expected_[i * size]);
  }
  Repeat(inputs, 2 * numbers.size() * size);
  Repeat(run.expected_, numbers.size() * size);
  std::memcpy(job.data(), &steps, sizeof steps);
  positional::MakePrime(modulus, Bytes{1}, {chain.limbs, chain.radix_bits, /*primes=*/2},
                        &job[sizeof steps]);

  absl::StatusOr<std::unique_ptr<Stream>> stream = device.NewStream();
  if (!stream.ok()) return stream.status();
  run.stream_ = *std::move(stream);
  absl::Status status = device.Install(chain.kernel);
  const auto place = [&](size_t bytes, const void* contents = nullptr) -> void* {
    absl::StatusOr<Memory> memory = device.Allocate(bytes);
    status.Update(memory.status());
    if (!memory.ok()) return nullptr;
    if (contents != nullptr) run.stream_->Upload(memory->get(), contents, bytes);
    return run.memory_.emplace_back(*std::move(memory)).get();
  };
  const void* placed_job = place(job.size(), job.data());
  run.batch_ = {.keys = static_cast<const void**>(
                    place(sizeof placed_job, static_cast<const void*>(&placed_job))),
                .inputs = static_cast<uint32_t*>(place(inputs.size(), inputs.data())),
                .outputs = static_cast<uint32_t*>(place(items * size)),
                .tables = place(chain.tables.size(), chain.tables.data()),
                .scratch = place(blocks * chain.kernel.scratch_bytes),
                .items = static_cast<int32_t>(items)};
  status.Update(run.stream_->Wait());
  if (!status.ok()) return status;
  return run;
}

absl::Status ChainRun::Launch(int times) {
  for (int i = 0; i < times; ++i) stream_->Launch(kernel_, blocks_, batch_);
  return stream_->Wait();
}

absl::Status ChainRun::Verify() {
  Bytes outputs(expected_.size());
  stream_->Download(outputs.data(), batch_.outputs, outputs.size());
  if (absl::Status copied = stream_->Wait(); !copied.ok()) return copied;
  return outputs == expected_ ? absl::OkStatus() : absl::DataLossError("OpenSSL rejects a result");
}

}  // namespace stampede::engine
