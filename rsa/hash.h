#pragma once

#include <openssl/sha.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "base/secret_bytes.h"

// Everything here runs once for each item of a call, so it takes no lock, makes no system call,
// touches no shared counter and does not allocate. Time depends on lengths alone.

namespace stampede {

enum class Hash : uint8_t { kSha1, kSha224, kSha256, kSha384, kSha512 };
inline constexpr std::array kAllHashes = {Hash::kSha1, Hash::kSha224, Hash::kSha256, Hash::kSha384,
                                          Hash::kSha512};

// As in policy files and on the command line: "sha256". OpenSSL knows the same names.
constexpr const char* HashName(Hash hash) {
  constexpr std::array kNames = {"sha1", "sha224", "sha256", "sha384", "sha512"};
  return kNames[static_cast<size_t>(hash)];
}

constexpr size_t DigestSize(Hash hash) {
  constexpr std::array<size_t, kAllHashes.size()> kSizes = {20, 28, 32, 48, 64};
  return kSizes[static_cast<size_t>(hash)];
}

inline constexpr size_t kMaxDigestSize = 64;
using DigestBuffer = std::array<uint8_t, kMaxDigestSize>;

// Hashes the concatenation of `parts`. Returns the first DigestSize(hash) bytes of `buffer`.
ByteView Digest(Hash hash, std::initializer_list<ByteView> parts, DigestBuffer& buffer);

inline ByteView Digest(Hash hash, ByteView message, DigestBuffer& buffer) {
  return Digest(hash, {message}, buffer);
}

// XORs `data` with RFC 8017's MGF1 of `seed`. The two do not overlap.
void XorWithMgf1(Hash hash, ByteView seed, std::span<uint8_t> data);

// HMAC-SHA-256 under one key, which it wipes on destruction.
class HmacSha256 {
 public:
  static constexpr size_t kSize = 32;

  explicit HmacSha256(std::span<const uint8_t, kSize> key);
  HmacSha256(const HmacSha256&) = delete;
  HmacSha256& operator=(const HmacSha256&) = delete;
  ~HmacSha256();

  // Authenticates the concatenation of `parts`.
  void Compute(std::initializer_list<ByteView> parts, std::span<uint8_t, kSize> tag) const;

 private:
  SHA256_CTX inner_, outer_;  // After the padded key's block.
};

}  // namespace stampede
