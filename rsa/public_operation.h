#pragma once

#include <cstddef>
#include <optional>

#include "base/openssl.h"
#include "rsa/hash.h"
#include "rsa/padding.h"
#include "rsa/public_key.h"
#include "rsa/purpose.h"

namespace stampede {

// A private operation, and how it is padded.
struct Scheme {
  bool operator==(const Scheme&) const = default;

  Purpose operation = Purpose::kSign;
  std::optional<Padding> padding;  // Unset for blind signing.
  std::optional<Hash> hash;        // Set if the padding uses one.
  std::optional<Hash> mgf1_hash;   // Unset means `hash`.
};

// The other party to a private operation, done by OpenSSL alone. Thread-compatible.
class PublicOperation {
 public:
  PublicOperation(const PublicKey& key, const Scheme& scheme);

  // For a scheme that signs. Without `salt_length`, PSS may have any from `least_salt` on. For
  // blind signing, `digest` is the blinded message.
  bool Verify(ByteView digest, ByteView signature, std::optional<size_t> salt_length,
              size_t least_salt = 0);
  // For a scheme that decrypts. `plaintext` has at most MaxPlaintextSize bytes.
  Bytes Encrypt(ByteView plaintext, ByteView label = {});

 private:
  // `salt` is a length, or one of OpenSSL's codes.
  bool VerifyWith(ByteView digest, ByteView signature, int salt);

  EvpKeyContext context_;
  size_t size_;
  std::optional<Padding> padding_;
};

// `hash` is OAEP's, or unset for PKCS#1 v1.5.
constexpr size_t MaxPlaintextSize(size_t modulus_size, std::optional<Hash> hash) {
  return modulus_size - (hash ? 2 * DigestSize(*hash) + 2 : 11);
}

}  // namespace stampede
