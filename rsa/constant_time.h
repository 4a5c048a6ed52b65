#pragma once

#include <cstddef>
#include <cstdint>

#include "base/secret_bytes.h"

// Decisions about secrets, with no branch and no address that depends on them.

namespace stampede {

// The only way for a secret to become a branch, a length or an address. Each use says why the value
// may be known.
uint64_t Declassify(uint64_t secret);

// A secret truth value: all ones or all zeros.
class Mask {
 public:
  // `bit` is 0 or 1.
  static Mask FromBit(uint64_t bit) {
    uint64_t word = -bit;
    // Hides that there are only two values, or the compiler could branch between them.
    asm("" : "+r"(word));
    return Mask(word);
  }
  static Mask IsZero(uint64_t x) { return FromBit((~x & (x - 1)) >> 63); }
  static Mask Equal(uint64_t a, uint64_t b) { return IsZero(a ^ b); }
  // Both are below 2^63.
  static Mask Less(uint64_t a, uint64_t b) { return FromBit((a - b) >> 63); }
  // The lengths are equal.
  static Mask Equal(ByteView a, ByteView b) {
    uint64_t difference = 0;
    for (size_t i = 0; i < a.size(); ++i) difference |= a[i] ^ b[i];
    return IsZero(difference);
  }

  Mask operator~() const { return Mask(~word_); }
  Mask operator&(Mask other) const { return Mask(word_ & other.word_); }
  Mask operator|(Mask other) const { return Mask(word_ | other.word_); }

  uint64_t Select(uint64_t if_true, uint64_t if_false) const {
    return (word_ & if_true) | (~word_ & if_false);
  }

  friend bool Declassify(Mask secret) { return Declassify(secret.word_) != 0; }

 private:
  explicit Mask(uint64_t word) : word_(word) {}

  uint64_t word_;
};

}  // namespace stampede
