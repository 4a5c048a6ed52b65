#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "rsa/private_key.h"

namespace stampede::bench {

using Keys = std::vector<std::shared_ptr<const PrivateKey>>;

// `count` different keys of `bits` bits, made in seconds by pairing a few primes every way. Keys
// that share a prime give each other away, so these are for benchmarks only.
// Requires: bits is even, and both it and `primes` are within the limits of a key.
Keys MakeInsecureKeys(int bits, int primes, int count);

// Writes key files whose names start with "insecure-" into `folder`, with policies if they are to
// decrypt.
absl::Status WriteKeys(const Keys& keys, const std::filesystem::path& folder, bool decrypt);

}  // namespace stampede::bench
