// OpenSSL's SHA256() allocates, and updates a reference count that all threads share.
#define OPENSSL_SUPPRESS_DEPRECATED

#include "base/sha256.h"

#include <openssl/sha.h>

namespace stampede {

Sha256Digest Sha256(ByteView bytes) {
  SHA256_CTX state;
  Sha256Digest digest;
  SHA256_Init(&state);
  SHA256_Update(&state, bytes.data(), bytes.size());
  SHA256_Final(digest.data(), &state);
  Wipe(&state, sizeof state);
  return digest;
}

}  // namespace stampede
