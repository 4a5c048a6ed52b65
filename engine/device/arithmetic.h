#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "base/secret_bytes.h"
#include "engine/pipeline/kernel.h"
#include "engine/pipeline/make_record.h"
#include "rsa/private_key.h"

namespace stampede::engine {

// The size classes that a Device takes: all but SizeClass::kLarger.
inline constexpr int kDeviceSizeClasses = kKeySizes.size();

// All that the engine knows of one way to multiply, for one size class.
struct SizedArithmetic {
  // `make_prime` is MakeRecord's.
  template <class Record, class MakePrime>
  static SizedArithmetic Of(KeySize size, int block_words, const KernelSet& kernels,
                            ByteView tables, MakePrime make_prime) {
    return {.primes = size.primes,
            .secret_steps = Record::SecretSteps(size.prime_bits),
            .block_bytes = sizeof(uint32_t) * block_words,
            .partial_bytes = sizeof(uint32_t) * Record::kLimbs,
            .kernels = kernels,
            .tables = tables,
            .record_bytes = Record::Bytes(size.primes),
            .make_record = [make_prime](const PrivateKey& key, uint64_t fingerprint) {
              return MakeRecord<Record>(key, fingerprint, make_prime);
            }};
  }

  int primes = 0, secret_steps = 0;
  size_t block_bytes = 0;    // Of an input or output.
  size_t partial_bytes = 0;  // Of a result modulo one prime.
  KernelSet kernels;
  ByteView tables;  // Lives as long as the process.
  size_t record_bytes = 0;
  std::function<absl::StatusOr<RecordImage>(const PrivateKey&, uint64_t fingerprint)> make_record;
};

struct Arithmetic {
  // Gives sized(its KeySize) to each class that has nothing yet and whose primes fit `prime_bits`.
  // So the narrowest kernels go first.
  template <class Sized>
  void Cover(int prime_bits, const Sized& sized) {
    for (int index = 0; index < kDeviceSizeClasses; ++index) {
      if (sizes[index].primes == 0 && kKeySizes[index].prime_bits <= prime_bits) {
        sizes[index] = sized(kKeySizes[index]);
      }
    }
  }

  std::string name;
  std::array<SizedArithmetic, kDeviceSizeClasses> sizes;
  // Roughly how many times slower than the tensor cores it is, for sizing queues.
  int slowness = 1;
};

}  // namespace stampede::engine
