// Keys that are as unlike each other as keys of one size can be.
#pragma once

#include <openssl/bn.h>

#include <array>
#include <memory>
#include <vector>

#include "absl/log/check.h"
#include "base/openssl.h"
#include "rsa/test_keys.h"

namespace stampede::bench {

// One for each length of prime that has kernels of its own.
inline constexpr std::array<KeySize, 4> kKernelSizes = {
    kKeySizes[static_cast<int>(SizeClass::kThreeOf683)], kKeySizes[0], kKeySizes[1], kKeySizes[2]};

// Going up, nearly every bit of its primes is 0. Going down, nearly every bit is 1.
inline std::shared_ptr<const PrivateKey> ExtremeKey(KeySize size, Direction direction) {
  const auto step = direction == Direction::kUp ? BN_add_word : BN_sub_word;
  std::vector<Bytes> primes;
  BigNum next;
  for (int left = size.modulus_bits, more = size.primes; more > 0; --more) {
    const int bits = (left + more - 1) / more;
    left -= bits;
    if (next == nullptr || BN_num_bits(next.get()) != bits) {
      next = NewBigNum(direction == Direction::kUp ? 7 : 8);
      CHECK(BN_lshift(next.get(), next.get(), bits - 3));
    }
    next = ToBigNum(primes.emplace_back(NextPrime(next.get(), direction)));
    CHECK(step(next.get(), 2));
  }
  return KeyFromPrimes(primes);
}

inline auto SparseKey(KeySize size) { return ExtremeKey(size, Direction::kUp); }
inline auto DenseKey(KeySize size) { return ExtremeKey(size, Direction::kDown); }

}  // namespace stampede::bench
