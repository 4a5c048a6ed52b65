// What the pipeline asks of a way to multiply modulo a secret prime p.
//
// A ring is a machine with one accumulator x and a table of kEntries elements for each of a team's
// kRows rows. Its representation and lazy bounds are its own. Its time, branches and cached
// addresses depend on no value, prime or operand code. Functions named `..._of` map a row to its
// argument.
//
//   Load(block_of)       x = a big-endian number of 2 * kLimbs words, below p * 2^(32 * kLimbs).
//                        Unless it is below p, the next operation must scale it by kNarrow.
//   LoadConstant(c)      x = the prime's constant c.
//   Keep(entry)          table[entry] = x.
//   Save(), Restore()    Copy x to, and from, one slower place.
//   Multiply(codes)      x = x * x for kSquare, or x * table[code - 1].
//   Square()             x = x * x. Only where kWindowBits is not 0.
//   Store(limbs_of)      Writes x, fully reduced, in kLimbs limbs. Loses x and the table.
//
// A ring with room for 2^kWindowBits entries gets fixed windows, whose squares are known to all and
// so may be faster. With kWindowBits of 0 it gets the sliding windows of ../pipeline/schedule.h.
// With kBothPrimes, neighbouring rows work on one item; otherwise a block keeps to p or to q.
//
// Scaling by kNarrow and then kEnter turns what Load gives into an element. Scaling an element by
// kLeave or kLeaveWeighted readies it for Store.
#pragma once

#include <cstdint>

namespace stampede::engine {

enum RingConstant : uint8_t {
  kOne,
  kNarrow,
  kEnter,
  kLeave,
  kLeaveWeighted,  // Also multiplies by the other prime's inverse, for the CRT.
  kRingConstants,
};

// Multiply's operand codes.
inline constexpr uint8_t kSquare = 0;
constexpr uint8_t TimesEntry(int entry) { return static_cast<uint8_t>(entry + 1); }

}  // namespace stampede::engine
