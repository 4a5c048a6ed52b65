#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/secret_bytes.h"
#include "rsa/hash.h"

// Turns a digest into an engine's input. In both encodings `digest` has the hash's length, `block`
// has the modulus's, and the result is below the modulus. A broken requirement is a CHECK failure,
// so validate callers' lengths first. No lock, system call, shared counter or allocation.

namespace stampede {

// EMSA-PKCS1-v1_5 (RFC 8017, 9.2).
void EncodePkcs1v15(Hash hash, ByteView digest, std::span<uint8_t> block);

constexpr size_t MaxPssSaltSize(Hash hash, int modulus_bits) {
  return (modulus_bits + 6) / 8 - DigestSize(hash) - 2;
}

// EMSA-PSS (RFC 8017, 9.1.1). `salt` is fresh and random, of 0 to
// MaxPssSaltSize bytes; the caller supplies it so that one draw can serve many items.
void EncodePss(Hash hash, Hash mgf1_hash, ByteView digest, ByteView salt, int modulus_bits,
               std::span<uint8_t> block);

// With MGF1 over the same hash, as for every key but one whose PssRestrictions name another.
inline void EncodePss(Hash hash, ByteView digest, ByteView salt, int modulus_bits,
                      std::span<uint8_t> block) {
  EncodePss(hash, hash, digest, salt, modulus_bits, block);
}

}  // namespace stampede
