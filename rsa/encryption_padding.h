#pragma once

#include <cstdint>
#include <span>

#include "base/secret_bytes.h"
#include "rsa/hash.h"
#include "rsa/private_key.h"

// Turns an engine's output into a plaintext, in constant time. Both decodings work in place on
// `block`, which has the modulus's length, and return a view of its tail. The caller wipes the
// whole block afterwards. No lock, system call, shared counter or allocation.

namespace stampede {

struct OaepParameters {
  Hash hash;
  Hash mgf1_hash;
  ByteView label;
};

// Not an optional, whose making would branch on the verdict.
struct OaepResult {
  bool good;
  ByteView message;  // Empty unless `good`.
};

// EME-OAEP (RFC 8017, 7.1.2). Good paddings and every kind of bad one take the same time.
OaepResult DecodeOaep(const OaepParameters& parameters, std::span<uint8_t> block);

// EME-PKCS1-v1_5 (RFC 8017, 7.2.2) with the implicit rejection of draft-irtf-cfrg-rsa-guidance: a
// bad padding gives a substitute derived from `key` and `ciphertext`, and nothing tells which.
// `ciphertext` is the engine's input, and does not overlap `block`.
ByteView DecodePkcs1v15(const PrivateKey& key, ByteView ciphertext, std::span<uint8_t> block);

}  // namespace stampede
