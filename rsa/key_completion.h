#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "base/secret_bytes.h"
#include "rsa/private_key.h"

namespace stampede {

// A key's numbers as a file lists them: big-endian, unchecked, and empty where it leaves one out.
struct ListedNumbers {
  SecretBytes n, e, d;
  SecretBytes p, q, dp, dq, q_inverse;
};

// The key, with any of the last five numbers that are missing computed from the others.
// INVALID_ARGUMENT, with the cause, as for PrivateKey::Create. Finding the primes costs a few
// private operations without the CRT.
absl::StatusOr<std::shared_ptr<const PrivateKey>> CompleteKey(const ListedNumbers& listed);

}  // namespace stampede
