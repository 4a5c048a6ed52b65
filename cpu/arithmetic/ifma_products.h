// Eight Montgomery multiplications side by side, in 52-bit digits: lane k of every vector belongs
// to number k, which has a prime of its own.
//
// Includes nothing that has code. native_ifma.cc compiles this for AVX-512, and the linker could
// give any inline function of that file to the whole program.
#pragma once

#include <cstdint>

namespace stampede::ifma {

inline constexpr int kLanes = 8, kDigitBits = 52;
inline constexpr uint64_t kDigitMask = (uint64_t{1} << kDigitBits) - 1;
using Vector = uint64_t __attribute__((vector_size(8 * kLanes)));

template <int kDigits>
struct alignas(sizeof(Vector)) Numbers {
  Vector at[kDigits];
};

template <int kDigits>
struct Moduli {
  Numbers<kDigits> p;
  Vector negated_inverse;
};

// Instructions has AddLow(sum, x, y) and AddHigh(sum, x, y), which add a half of the 104-bit
// product of x's and y's low 52 bits. Numbers stay below 2p, which is below half the radix.
template <class Instructions, int kDigits>
class Products {
 public:
  static void Multiply(Numbers<kDigits>& x, const Numbers<kDigits>& y, const Moduli<kDigits>& m) {
    ByColumns<false>(x, y, m);
  }
  static void Square(Numbers<kDigits>& x, const Moduli<kDigits>& m) { ByColumns<true>(x, x, m); }

  // Sets each lane of y to table[code - 1]'s or, for the code 0, to x's. Reads every entry.
  static void Pick(const Numbers<kDigits>* table, int entries, const Vector& codes,
                   const Numbers<kDigits>& x, Numbers<kDigits>& y) {
    for (int first = 0; first < kDigits; first += kPiece) {
      Vector picked[kPiece];
      Each<kPiece>([&](int j) { picked[j] = x.at[first + j]; });
      for (int entry = 0; entry < entries; ++entry) {
        const Vector wanted = 0 - (((codes ^ (entry + 1)) - 1) >> 63);
        Each<kPiece>(
            [&](int j) { picked[j] ^= (picked[j] ^ table[entry].at[first + j]) & wanted; });
      }
      Each<kPiece>([&](int j) { y.at[first + j] = picked[j]; });
    }
  }

 private:
  // The twenty sums of a product of two pieces stay in registers. None takes more than 4 * kDigits
  // halves and a carry, so none overflows.
  static constexpr int kPiece = 10, kPieces = kDigits / kPiece;
  static_assert(kDigits % kPiece == 0 && 4 * kDigits < 1 << (63 - kDigitBits));
  using Sums = Vector[2 * kPiece];

  template <int kCount, class Body>
  [[gnu::always_inline]] static void Each(const Body& body) {
#pragma GCC unroll 20
    for (int i = 0; i < kCount; ++i) body(i);
  }

  // Adds x, at digit i, times y's digits from `first` up.
  static void AddRow(Sums& sums, int i, const Vector& x, const Vector* y, int first = 0) {
    Each<kPiece>([&](int j) {
      if (j < first) return;
      Instructions::AddLow(sums[i + j], x, y[j]);
      Instructions::AddHigh(sums[i + j + 1], x, y[j]);
    });
  }
  static void AddProduct(Sums& sums, const Vector* x, const Vector* y) {
    Each<kPiece>([&](int i) { AddRow(sums, i, x[i], y); });
  }

  // Turns the products of a column's different pieces into the whole column of x's square.
  static void CompleteSquare(Sums& sums, const Numbers<kDigits>& x, int column) {
    const Vector* middle = x.at + column / 2 * kPiece;
    if (column % 2 == 0) Each<kPiece>([&](int i) { AddRow(sums, i, middle[i], middle, i + 1); });
    Each<2 * kPiece>([&](int k) { sums[k] += sums[k]; });
    if (column % 2 != 0) return;
    Each<kPiece>([&](int i) {
      Instructions::AddLow(sums[2 * i], middle[i], middle[i]);
      Instructions::AddHigh(sums[2 * i + 1], middle[i], middle[i]);
    });
  }

  template <bool kSquaring>
  [[gnu::flatten]] static void ByColumns(Numbers<kDigits>& x, const Numbers<kDigits>& y,
                                         const Moduli<kDigits>& m) {
    Vector quotient[kDigits], carried[kPiece] = {};
    for (int column = 0; column < 2 * kPieces; ++column) {
      const int first = column < kPieces ? 0 : column - kPieces + 1;
      Sums sums;
      Each<2 * kPiece>([&](int k) { sums[k] = Vector{}; });
      for (int i = first; i < kPieces && (kSquaring ? 2 * i < column : i <= column); ++i) {
        AddProduct(sums, x.at + i * kPiece, y.at + (column - i) * kPiece);
      }
      if constexpr (kSquaring) CompleteSquare(sums, x, column);
      Each<kPiece>([&](int k) { sums[k] += carried[k]; });
      for (int i = first; i < kPieces && i < column; ++i) {
        AddProduct(sums, quotient + i * kPiece, m.p.at + (column - i) * kPiece);
      }

      if (column < kPieces) {
        Each<kPiece>([&](int k) {
          Vector digit = {};
          Instructions::AddLow(digit, sums[k], m.negated_inverse);
          quotient[column * kPiece + k] = digit;
          AddRow(sums, k, digit, m.p.at);
          sums[k + 1] += sums[k] >> kDigitBits;
        });
      } else {  // No later column reads that piece of x.
        Each<kPiece>([&](int k) {
          x.at[(column - kPieces) * kPiece + k] = sums[k] & kDigitMask;
          sums[k + 1] += sums[k] >> kDigitBits;
        });
      }
      Each<kPiece>([&](int k) { carried[k] = sums[kPiece + k]; });
    }
  }
};

// Products on the processor's own instructions, for 20, 30 and 40 digits.
template <int kDigits>
struct NativeProducts {
  static void Multiply(Numbers<kDigits>& x, const Numbers<kDigits>& y, const Moduli<kDigits>& m);
  static void Square(Numbers<kDigits>& x, const Moduli<kDigits>& m);
  static void Pick(const Numbers<kDigits>* table, int entries, const Vector& codes,
                   const Numbers<kDigits>& x, Numbers<kDigits>& y);
};

}  // namespace stampede::ifma
