#include "engine/positional/positional_arithmetic.h"

#include <cstdint>
#include <string>

#include "engine/pipeline/make_record.h"
#include "engine/positional/make_prime.h"

namespace stampede::engine {
namespace {

template <int kLimbs>
SizedArithmetic Sized(const PositionalKernels::Size& compiled, KeySize size) {
  const positional::Widths widths = {kLimbs, compiled.radix_bits, size.primes};
  return SizedArithmetic::Of<PositionalRecord<kLimbs>>(
      size, size.primes * kLimbs, compiled.kernels, compiled.tables,
      [widths](ByteView p, ByteView cofactor_inverse, auto& prime) {
        positional::MakePrime(p, cofactor_inverse, widths, &prime);
      });
}

}  // namespace

Arithmetic PositionalArithmetic(const PositionalKernels& compiled) {
  Arithmetic arithmetic = {.name = std::string(compiled.name), .slowness = compiled.slowness};
  Unrolled<kPrimeLimbs.size()>([&](auto width) {
    constexpr int kLimbs = kPrimeLimbs[width];
    arithmetic.Cover(32 * kLimbs,
                     [&](KeySize size) { return Sized<kLimbs>(compiled.sizes[width], size); });
  });
  return arithmetic;
}

}  // namespace stampede::engine
