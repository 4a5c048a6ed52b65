#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "base/secret_bytes.h"

namespace stampede {

inline constexpr int kMinModulusBits = 2047;
inline constexpr int kMaxModulusBits = 8192;
inline constexpr size_t kMaxModulusSize = kMaxModulusBits / 8;

// A modulus of 2,047 to 8,192 bits and an odd exponent from 3 to 2^33.
class PublicKey {
 public:
  // Both numbers are big-endian. INVALID_ARGUMENT, with the cause, outside the limits.
  static absl::StatusOr<PublicKey> Create(ByteView modulus, ByteView exponent);

  // Big-endian, with no leading zeros.
  ByteView modulus() const { return modulus_; }
  uint64_t exponent() const { return exponent_; }
  int bits() const;
  // The length of a signature or a ciphertext.
  size_t size() const { return modulus_.size(); }

  // Whether `block` has the modulus's length and is below it. Its time depends on `block`.
  bool IsValidInput(ByteView block) const;

  bool operator==(const PublicKey&) const = default;

 private:
  PublicKey(Bytes modulus, uint64_t exponent);

  Bytes modulus_;
  uint64_t exponent_;
};

}  // namespace stampede
