#include "engine/pipeline/schedule.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/secret_bytes.h"
#include "engine/arithmetic/limbs.h"
#include "engine/arithmetic/ring.h"
#include "engine/lanes/portable.h"
#include "engine/pipeline/key_record.h"

namespace stampede::engine {
namespace {

using Number = SecretVector<uint32_t>;

constexpr int BinarySteps(uint64_t exponent) {
  return static_cast<int>(std::bit_width(exponent)) - 1 + std::popcount(exponent);
}

constexpr std::array<uint32_t, 32> kDivisors = {
    37,  41,  43,  47,  53,  59,  61,  67,  71,  73,  79,  83,  89,  97,  101, 103,
    107, 109, 113, 131, 137, 139, 149, 151, 157, 163, 167, 173, 179, 181, 193, 197};
static_assert(std::ranges::all_of(kDivisors,
                                  [](uint32_t a) { return BinarySteps(a) <= kDivisorSteps; }));

// Requires: x, y < 2^31.
Mask IfLess(uint32_t x, uint32_t y) { return Mask::FromBit((x - y) >> 31); }

// The longest run of x's low bits that the table holds a power for; 0 if x is even.
uint32_t LowWindow(uint32_t x, int entries) {
  const uint32_t table_end = 2 * entries;
  uint32_t window = x & 1;
  for (uint32_t low_bits = 3; low_bits / 2 < table_end - 1; low_bits = 2 * low_bits + 1) {
    window = IfLess(x & low_bits, table_end).Select(x & low_bits, window);
  }
  return Mask::FromBit(x & 1).Keep(window);
}

// Takes the exponent apart from its low end: an odd one loses a window, and an even one is halved.
void Schedule(Number exponent, int entries, std::span<uint8_t> schedule) {
  exponent.push_back(0);
  for (uint8_t& code : schedule) {
    const uint32_t window = LowWindow(exponent[0], entries);
    const Mask square = Mask::IfZero(window);
    code = static_cast<uint8_t>((window + 1) / 2);
    exponent[0] -= window;
    for (size_t i = 0; i + 1 < exponent.size(); ++i) {
      exponent[i] = square.Select(exponent[i] >> 1 | exponent[i + 1] << 31, exponent[i]);
    }
  }
}

// How many steps Schedule takes to reach zero.
uint32_t CountSteps(const Number& exponent, int entries) {
  uint32_t windows = 0, halvings = 0, position = 0;
  uint64_t bits = exponent[0];
  for (size_t i = 1; i <= exponent.size(); ++i) {
    if (i < exponent.size()) bits |= uint64_t{exponent[i]} << 32;
    for (int bit = 0; bit < 32; ++bit, ++position) {
      const uint32_t odd = Low(bits) & 1;
      windows += odd;
      halvings = Mask::FromBit(odd).Select(position, halvings);
      bits = (bits - LowWindow(Low(bits), entries)) >> 1;
    }
  }
  return windows + halvings;
}

// Sets quotient = (x + k * y) / a modulo 2^(32 * limbs), dividing from the low end, and returns the
// final borrow, which is -x / 2^(32 * limbs) mod a, and at most a, when k is 0.
uint32_t DivideExactly(const Number& x, uint32_t k, const Number& y, uint32_t a, Number& quotient) {
  const uint32_t inverse = WordInverse(a);
  uint64_t sum = 0;
  uint32_t owed = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    sum = uint64_t{k} * y[i] + x[i] + High(sum);
    uint32_t borrow = 0;
    quotient[i] = SubtractLimb(Low(sum), owed, borrow) * inverse;
    owed = High(uint64_t{quotient[i]} * a) + borrow;
  }
  return owed;
}

// Sets quotient = x / a mod `order`. Returns whether there is one. Requires: x < order.
Mask DivideModulo(const Number& x, uint32_t a, const Number& order, Number& quotient) {
  const auto reduce = [a](uint32_t r) { return IfLess(r, a).Select(r, r - a); };
  const uint32_t stride = reduce(DivideExactly(order, 0, order, a, quotient));
  uint32_t remainder = reduce(DivideExactly(x, 0, order, a, quotient));
  uint32_t multiple = 0, found = 0;  // The k below a for which a divides x + k * order.
  for (uint32_t k = 0; k < a; ++k) {
    const Mask divides = Mask::IfZero(remainder);
    multiple = divides.Select(k, multiple);
    found |= divides.Keep(1);
    remainder = reduce(remainder + stride);
  }
  DivideExactly(x, multiple, order, a, quotient);
  return Mask::FromBit(found);
}

Number LessOne(std::span<const uint32_t> x) {
  Number result;
  uint32_t borrow = 1;
  for (const uint32_t limb : x) result.push_back(SubtractLimb(limb, 0, borrow));
  return result;
}

}  // namespace

int SchedulePublic(uint64_t exponent, std::span<uint8_t> schedule) {
  const int steps = BinarySteps(exponent);
  Schedule({Low(exponent), High(exponent)}, 1, schedule.first(steps));
  return steps;
}

bool ScheduleSecret(std::span<const uint32_t> d, std::span<const uint32_t> p, int entries,
                    std::span<uint8_t> divisor, std::span<uint8_t> quotient) {
  const Number exponent = LessOne(d), order = LessOne(p);
  const uint32_t too_many = quotient.size() + 1;
  Number candidate(d.size()), best(d.size()), best_divisor(1);
  uint32_t fewest = too_many;
  for (const uint32_t a : kDivisors) {
    const Mask exists = DivideModulo(exponent, a, order, candidate);
    const uint32_t steps = exists.Select(CountSteps(candidate, entries), too_many);
    const Mask better = IfLess(steps, fewest);
    fewest = better.Select(steps, fewest);
    best_divisor[0] = better.Select(a, best_divisor[0]);
    for (size_t i = 0; i < best.size(); ++i) best[i] = better.Select(candidate[i], best[i]);
  }
  Schedule(best_divisor, 1, divisor);
  Schedule(best, entries, quotient);
  return fewest < too_many;  // Declassified: it is true of all but a vanishing share of keys.
}

void ScheduleFixedWindows(std::span<const uint32_t> d, int window_bits,
                          std::span<uint8_t> windows) {
  Number exponent = LessOne(d);
  exponent.push_back(0);
  for (size_t i = 0, bit = 0; i < windows.size(); ++i, bit += window_bits) {
    const uint64_t pair = uint64_t{exponent[bit / 32 + 1]} << 32 | exponent[bit / 32];
    windows[i] = TimesEntry(pair >> (bit % 32) & ((1 << window_bits) - 1));
  }
}

}  // namespace stampede::engine
