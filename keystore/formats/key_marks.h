#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "keystore/jose.h"
#include "rsa/purpose.h"

namespace stampede {

// What a key's own file says of its use.
struct KeyMarks {
  // Applies a JWK's `alg`. One that is not known leaves the key nothing to do.
  void NarrowToAlgorithm(std::string_view name);

  // As `keygen` or `import` recorded it. The policy must agree.
  std::optional<Purpose> purpose;

  std::optional<absl::Time> created;  // As `keygen` recorded it.

  // From a JWK's `use`, `key_ops` and `alg`. They narrow a policy's defaults, and yield to what it
  // states.
  bool signs = true, decrypts = true;
  const JoseAlgorithm* algorithm = nullptr;
};

// The purpose and the algorithm, as lines to go before a PEM key. There RFC 7468 has other programs
// ignore them, and a file that is cut short cannot lose them.
std::string FormatMarks(const KeyMarks& marks);
// A line to go after it, where it troubles still fewer.
std::string FormatCreation(const KeyMarks& marks);
absl::StatusOr<KeyMarks> ParseMarks(std::string_view pem);

}  // namespace stampede
