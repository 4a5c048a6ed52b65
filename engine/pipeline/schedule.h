// Turns exponents into the schedules of key_record.h.
#pragma once

#include <cstdint>
#include <span>

namespace stampede::engine {

// Writes the schedule of a public exponent, which uses table entry 0 alone, and returns its length.
// Requires: 0 < exponent < 2^34, and kMaxPublicSteps zeros in `schedule`.
int SchedulePublic(uint64_t exponent, std::span<uint8_t> schedule);

// Writes the schedules of a and of (d - 1) / a mod (p - 1), both padded to their spans' lengths.
//
// Sliding windows need fewer multiplications than fixed ones, but how many depends on the exponent.
// So every key runs the same count of steps, QuotientSteps, and the exponent is made to fit: each
// of 32 small divisors a gives an unrelated quotient, and the shortest is kept. Returns false if
// even that is too long, which happens to fewer than one exponent in 2^40.
//
// Secret: d, p and a. Branches and addresses depend on the lengths and on `entries` alone.
// Requires: 0 < d < p - 1, both in the same number of limbs, and 2 <= entries <= 8.
[[nodiscard]] bool ScheduleSecret(std::span<const uint32_t> d, std::span<const uint32_t> p,
                                  int entries, std::span<uint8_t> divisor,
                                  std::span<uint8_t> quotient);

// Writes the code of each of d - 1's windows, in constant time. Requires: they cover d.
void ScheduleFixedWindows(std::span<const uint32_t> d, int window_bits, std::span<uint8_t> windows);

}  // namespace stampede::engine
