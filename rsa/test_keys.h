#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/openssl.h"
#include "base/secret_bytes.h"
#include "rsa/private_key.h"

// Keys and reference results for tests. Thread-safe. Misuse is a CHECK failure.

namespace stampede {

// A key whose primes have the given lengths and whose modulus has exactly their sum. The same
// arguments give the same key, in every run; each `index` gives another. Cached.
std::shared_ptr<const PrivateKey> TestKey(int p_bits, int q_bits, uint64_t e = 65537,
                                          int index = 0);
std::shared_ptr<const PrivateKey> TestKey(const std::vector<int>& prime_bits, uint64_t e = 65537,
                                          int index = 0);
// The longest key of a class, with primes as equal as can be.
std::shared_ptr<const PrivateKey> TestKeyOfSize(KeySize size, uint64_t e = 65537, int index = 0);

// The primes are big-endian, and each less one is coprime to e. d is the least that works.
std::shared_ptr<const PrivateKey> KeyFromPrimes(const std::vector<Bytes>& primes,
                                                uint64_t e = 65537);
std::vector<Bytes> PrimesOf(const PrivateKey& key);

// The nearest prime to `start`, in the given direction, that suits the exponent e.
enum class Direction : uint8_t { kUp, kDown };
Bytes NextPrime(const BIGNUM* start, Direction direction, uint64_t e = 65537);

// input^d mod n and input^e mod n by plain exponentiation, of the modulus's length.
Bytes ReferencePrivateOperation(const PrivateKey& key, ByteView input);
Bytes ReferencePublicOperation(const PublicKey& key, ByteView input);

// A number below n, of the modulus's length, that looks random and depends on `seed` alone.
Bytes TestInput(const PublicKey& key, int seed);

// The contents of a key file.
std::string TestPem(const PrivateKey& key);

}  // namespace stampede
