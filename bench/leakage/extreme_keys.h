// Keys that are as unlike each other as keys of one size can be.
#pragma once

#include <openssl/bn.h>

#include <memory>

#include "absl/log/check.h"
#include "base/openssl.h"
#include "rsa/test_keys.h"

namespace stampede::bench {

// The key of the two primes that come first from `start`.
inline std::shared_ptr<const PrivateKey> KeyNear(const BIGNUM* start, Direction direction) {
  const Bytes p = NextPrime(start, direction);
  const BigNum next = ToBigNum(p);
  CHECK((direction == Direction::kUp ? BN_add_word : BN_sub_word)(next.get(), 2));
  return KeyFromPrimes(p, NextPrime(next.get(), direction));
}

// Nearly every bit of its primes is 0.
inline std::shared_ptr<const PrivateKey> SparseKey(int bits) {
  const BigNum start = NewBigNum();
  CHECK(BN_set_bit(start.get(), bits / 2 - 1) && BN_set_bit(start.get(), bits / 2 - 2));
  return KeyNear(start.get(), Direction::kUp);
}

// Nearly every bit of its primes is 1.
inline std::shared_ptr<const PrivateKey> DenseKey(int bits) {
  const BigNum start = NewBigNum();
  CHECK(BN_set_bit(start.get(), bits / 2));
  return KeyNear(start.get(), Direction::kDown);
}

}  // namespace stampede::bench
