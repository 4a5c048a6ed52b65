// What the pipeline asks of a way to multiply modulo a secret prime p.
//
// A ring is a machine with one accumulator x and a table of kEntries elements for each of a team's
// kRows rows. Its representation and lazy bounds are its own. Its time, branches and cached
// addresses depend on no value, prime or operand code. Functions named `..._of` map a row to its
// argument.
//
//   Load(words, block_of)  Reads a big-endian number, of whole parts of kPartLimbs words and at
//                        most the key's modulus. The next operation must scale x by kEnter.
//   LoadConstant(c)      x = the prime's constant c.
//   Keep(entry)          table[entry] = x.
//   Save(), Restore()    Copy x to, and from, one slower place.
//   Multiply(codes)      x = x * x for kSquare, or x * table[code - 1].
//   Square()             x = x * x. Only where kWindowBits is not 0.
//   Store(limbs_of)      Writes x, fully reduced, in kLimbs limbs. Loses x and the table.
//
// A ring with room for 2^kWindowBits entries gets fixed windows, whose squares are known to all and
// so may be faster. With kWindowBits of 0 it gets the sliding windows of ../pipeline/schedule.h.
// With kMixesPrimes, neighbouring rows work on one item; otherwise a block keeps to one prime.
//
// Load and kEnter make an element of a whole block. Of a shorter one they make a multiple, by a
// number that p does not divide. Scaling an element by kLeave or kLeaveWeighted readies it for
// Store.
#pragma once

#include <cstdint>

namespace stampede::engine {

inline constexpr int kMostPrimes = 5;

enum RingConstant : uint8_t {
  kOne,
  kEnter,
  kLeave,
  kLeaveWeighted,  // Also divides by the other primes, for the CRT.
  kRingConstants,
};

// Multiply's operand codes.
inline constexpr uint8_t kSquare = 0;
constexpr uint8_t TimesEntry(int entry) { return static_cast<uint8_t>(entry + 1); }

}  // namespace stampede::engine
