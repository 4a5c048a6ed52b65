// Arithmetic on numbers held as 32-bit limbs, least significant first. Every value may be secret:
// branches and addresses depend on lengths alone. Numbers in memory are aligned to 16 bytes.
#pragma once

#include <cstdint>
#include <type_traits>

#include "engine/lanes/portable.h"

namespace stampede::engine {

HOST_DEVICE constexpr uint32_t Low(uint64_t x) { return static_cast<uint32_t>(x); }
HOST_DEVICE constexpr uint32_t High(uint64_t x) { return static_cast<uint32_t>(x >> 32); }

// Converts between a limb and four bytes of a big-endian number.
HOST_DEVICE uint32_t SwapBytes(uint32_t x) {
#ifdef __CUDA_ARCH__
  return __byte_perm(x, 0, 0x0123);
#else
  return __builtin_bswap32(x);
#endif
}

// Returns 1 / x modulo the range of the unsigned Word. Requires: x is odd.
template <class Word = uint32_t>
HOST_DEVICE constexpr Word WordInverse(std::type_identity_t<Word> x) {
  Word inverse = x;  // Right to 3 bits; each of Newton's steps doubles that.
  for (unsigned bits = 3; bits < 8 * sizeof x; bits *= 2) inverse *= 2 - x * inverse;
  return inverse;
}

// One limb of x - y. `borrow` is 0 or 1, going in and coming out.
HOST_DEVICE uint32_t SubtractLimb(uint32_t x, uint32_t y, uint32_t& borrow) {
  const uint64_t difference = uint64_t{x} - y - borrow;
  borrow = High(difference) & 1;
  return Low(difference);
}

// Calls body(i, words[i]) for each of kCount words in global memory, read four at a time.
template <int kCount, class Body>
HOST_DEVICE void ForEachWordAt(const uint32_t* words, const Body& body) {
  UNROLL for (int first = 0; first < kCount; first += 4) {
    const WordQuad quad = ReadGlobal(words + first);
    UNROLL for (int i = 0; i < 4; ++i) body(first + i, quad.at[i]);
  }
}

// A number in registers. Working here, with no stores in between, lets all of a step's loads wait
// for memory together.
template <int kLimbs>
struct Limbs {
  static HOST_DEVICE Limbs Load(const uint32_t* from) {
    Limbs x;
    ForEachWordAt<kLimbs>(from, [&](int i, uint32_t word) { x.at[i] = word; });
    return x;
  }

  HOST_DEVICE void Store(uint32_t* to) const {
    UNROLL for (int i = 0; i < kLimbs; i += 4) {
      reinterpret_cast<WordQuad*>(to)[i / 4] = {{at[i], at[i + 1], at[i + 2], at[i + 3]}};
    }
  }

  // Converts between limbs and a big-endian block.
  HOST_DEVICE Limbs Reversed() const {
    Limbs x;
    UNROLL for (int i = 0; i < kLimbs; ++i) x.at[i] = SwapBytes(at[kLimbs - 1 - i]);
    return x;
  }

  // These four return the carry.
  HOST_DEVICE uint32_t Add(const uint32_t* y) {
    uint64_t sum = 0;
    ForEachWordAt<kLimbs>(y, [&](int i, uint32_t limb) {
      sum = uint64_t{at[i]} + limb + High(sum);
      at[i] = Low(sum);
    });
    return High(sum);
  }
  HOST_DEVICE uint32_t AddWord(uint32_t word) {
    uint64_t sum = uint64_t{word} << 32;
    UNROLL for (int i = 0; i < kLimbs; ++i) {
      sum = uint64_t{at[i]} + High(sum);
      at[i] = Low(sum);
    }
    return High(sum);
  }
  HOST_DEVICE uint32_t Increment() { return AddWord(1); }
  HOST_DEVICE uint32_t AddProduct(const Limbs& y, uint32_t factor) {
    uint64_t sum = 0;
    UNROLL for (int i = 0; i < kLimbs; ++i) {
      sum = uint64_t{Fresh(y.at[i])} * factor + at[i] + High(sum);
      at[i] = Low(sum);
    }
    return High(sum);
  }

  // Takes times * y + owed away, and leaves in `owed` what the next limb must give up.
  // Requires: times and owed are below 2^31.
  HOST_DEVICE void SubtractMultiple(const uint32_t* y, uint32_t times, uint32_t& owed) {
    ForEachWordAt<kLimbs>(y, [&](int i, uint32_t limb) {
      const uint64_t taken = uint64_t{limb} * times + owed;
      uint32_t borrow = 0;
      at[i] = SubtractLimb(at[i], Low(taken), borrow);
      owed = High(taken) + borrow;
    });
  }

  // Drops the lowest limb.
  HOST_DEVICE void ShiftDown(uint32_t top) {
    UNROLL for (int i = 1; i < kLimbs; ++i) at[i - 1] = at[i];
    at[kLimbs - 1] = top;
  }

  // Returns 1 or 0.
  HOST_DEVICE uint32_t IsAllOnes() const {
    uint32_t all = ~uint32_t{0};
    UNROLL for (int i = 0; i < kLimbs; ++i) all &= at[i];
    return High(uint64_t{all} + 1);
  }

  // Becomes t mod m, where t = top * 2^(32 * kLimbs) + this. Requires: t < 2m.
  HOST_DEVICE void ReduceOnce(uint32_t top, const uint32_t* m) {
    // The first pass only finds the borrow. As a loop, it keeps m out of the registers in between.
    Mask subtract = Mask::FromBit(0);
    ROLLED for (int pass = 0; pass < 2; ++pass) {
      uint32_t borrow = 0;
      ForEachWordAt<kLimbs>(m, [&](int i, uint32_t limb) {
        at[i] = subtract.Select(SubtractLimb(at[i], limb, borrow), at[i]);
      });
      // top == 1 leaves the limbs below m, which forces a borrow. So the two differ exactly if t <
      // m.
      subtract = Mask::IfEqual(borrow, top);
    }
  }

  uint32_t at[kLimbs];
};

// sum += x * y, where y has `y_limbs`, a multiple of four, and sum kLimbs more. Returns the carry.
template <int kLimbs>
HOST_DEVICE uint32_t AddProductOfLimbs(const uint32_t* x, const uint32_t* y, int y_limbs,
                                       uint32_t* sum) {
  const auto factor = Limbs<kLimbs>::Load(x);
  Limbs<kLimbs> window = {};
  auto next_y = Limbs<4>::Load(y), next_sum = Limbs<4>::Load(sum);
  ROLLED for (int first = 0; first < y_limbs; first += 4) {
    const Limbs<4> multipliers = next_y;
    Limbs<4> limbs = next_sum;
    next_y = Limbs<4>::Load(y + (first + 4 < y_limbs ? first + 4 : 0));
    next_sum = Limbs<4>::Load(sum + first + 4);
    UNROLL for (int i = 0; i < 4; ++i) {
      const uint64_t multiplier = multipliers.at[i];
      uint64_t column = multiplier * Fresh(factor.at[0]) + window.at[0] + limbs.at[i];
      limbs.at[i] = Low(column);
      UNROLL for (int j = 1; j < kLimbs; ++j) {
        column = multiplier * Fresh(factor.at[j]) + window.at[j] + High(column);
        window.at[j - 1] = Low(column);
      }
      window.at[kLimbs - 1] = High(column);
    }
    limbs.Store(sum + first);
  }
  const uint32_t carry = window.Add(sum + y_limbs);
  window.Store(sum + y_limbs);
  return carry;
}

}  // namespace stampede::engine
