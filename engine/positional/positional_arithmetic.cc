#include "engine/positional/positional_arithmetic.h"

#include <cstdint>
#include <string>

#include "engine/pipeline/make_record.h"
#include "engine/positional/make_prime.h"

namespace stampede::engine {
namespace {

template <int kLimbs>
SizedArithmetic Sized(const PositionalKernels::Size& size) {
  using Record = PositionalRecord<kLimbs>;
  const auto make_prime = [radix_bits = size.radix_bits](ByteView p, ByteView q, auto& prime) {
    positional::MakePrime(p, q, kLimbs, radix_bits, &prime);
  };
  return {.block_bytes = 2 * kLimbs * sizeof(uint32_t),
          .kernels = size.kernels,
          .tables = size.tables,
          .record_bytes = sizeof(Record),
          .make_record = [make_prime](const PrivateKey& key, uint64_t fingerprint) {
            return MakeRecord<Record>(key, fingerprint, make_prime);
          }};
}

}  // namespace

Arithmetic PositionalArithmetic(const PositionalKernels& compiled) {
  Arithmetic arithmetic = {.name = std::string(compiled.name), .slowness = compiled.slowness};
  Unrolled<kDeviceSizeClasses>(
      [&](auto size) { arithmetic.sizes[size] = Sized<kPrimeLimbs[size]>(compiled.sizes[size]); });
  return arithmetic;
}

}  // namespace stampede::engine
