#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/openssl.h"
#include "client/load/plan.h"

namespace stampede {

// The other party to a server's private operation, done by OpenSSL alone. Thread-compatible.
class PublicOperation {
 public:
  static absl::StatusOr<PublicOperation> Create(const LoadKey& key, const Scheme& scheme);

  // For a scheme that signs. A PSS salt must have the hash's length. For blind signing, `digest` is
  // the blinded message.
  bool Verify(std::string_view digest, std::string_view signature);
  // For a scheme that decrypts. `plaintext` fits the key and the padding.
  std::string Encrypt(std::string_view plaintext);

 private:
  PublicOperation(EvpKeyContext context, size_t size);

  EvpKeyContext context_;
  size_t size_;
};

}  // namespace stampede
