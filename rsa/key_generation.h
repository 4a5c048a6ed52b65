#pragma once

#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "rsa/private_key.h"

namespace stampede {

// A fresh key with e = 65537 and a modulus of exactly `bits` bits. INVALID_ARGUMENT unless `bits`
// is even and from 2,048 to 8,192, and allows so many primes. Takes up to a minute.
absl::StatusOr<std::shared_ptr<const PrivateKey>> GenerateKey(int bits, int primes = 2);

// The key with these big-endian primes, and the least d that works. INVALID_ARGUMENT if there is
// none, or if it is outside the limits. Not constant-time: for keys that protect nothing.
absl::StatusOr<std::shared_ptr<const PrivateKey>> DeriveKeyVarTime(std::span<const Bytes> primes,
                                                                   uint64_t e);

}  // namespace stampede
