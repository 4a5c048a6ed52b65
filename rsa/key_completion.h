#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "base/secret_bytes.h"
#include "rsa/private_key.h"

namespace stampede {

// A key's numbers as a file lists them: big-endian, unchecked, and empty where it leaves one out.
struct ListedNumbers {
  SecretBytes n, e, d;
  SecretBytes p, q, dp, dq, q_inverse;
  std::vector<PrivateNumbers::Factor> others;
};

// Computes the empty exponents and coefficients from d and the primes. One that has no value stays
// empty.
void CompleteCrtValues(PrivateNumbers& numbers);

// The key, with any primes and CRT values that are missing computed from the rest.
// INVALID_ARGUMENT, with the cause, as for PrivateKey::Create. Finding the primes costs a few
// private operations without the CRT.
absl::StatusOr<std::shared_ptr<const PrivateKey>> CompleteKey(const ListedNumbers& listed);

}  // namespace stampede
