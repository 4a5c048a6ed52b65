// Exact products by a fast Fourier transform in doubles.
//
// A number is a polynomial with at most n coefficients of 16 bits. Modulo X^n - i, coefficient k of
// a product holds the true coefficient k as its real part, and n + k as its imaginary part. Each
// level of the transform splits a modulus X^2h - s^2 into X^h - s and X^h + s.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "engine/arithmetic/limbs.h"
#include "engine/lanes/portable.h"
#include "engine/positional/format.h"
#include "gpu/arithmetic/group.h"

namespace stampede::engine::positional {

struct alignas(16) Complex {
  HOST_DEVICE Complex operator+(const Complex& y) const { return {re + y.re, im + y.im}; }
  HOST_DEVICE Complex operator-(const Complex& y) const { return {re - y.re, im - y.im}; }
  HOST_DEVICE Complex operator*(const Complex& y) const {
    return {re * y.re - im * y.im, re * y.im + im * y.re};
  }

  double re, im;
};

// The s of each modulus. Modulus 1 is X^n - i, and k splits into 2k and 2k + 1.
template <int kPoints>
struct Twiddles {
  Twiddles() {
    constexpr long double kPi = std::numbers::pi_v<long double>;
    std::array<long double, kPoints> angles = {0, kPi / 4};
    for (int k = 1; k < kPoints; ++k) {
      if (k > 1) angles[k] = (angles[k / 2] + k % 2 * kPi) / 2;
      at[k] = {static_cast<double>(std::cos(angles[k])), static_cast<double>(std::sin(angles[k]))};
    }
  }

  Complex at[kPoints] = {};
};

template <class Team, int kLimbs, int kGroup>
class FftProducts {
  static constexpr int kPoints = std::bit_ceil(2U * kLimbs),
                       kLevels = std::countr_zero(0U + kPoints);

 public:
  using Format = LimbFormat<Team, kLimbs, kGroup>;
  using Number = typename Format::Number;
  struct Shared {
    Complex points[Team::kLanes / kGroup][2][kPoints];
  };
  using Tables = Twiddles<kPoints>;
  struct Product {
    Number low, high;
  };

  // A level's twiddle, product and sum have relative errors of at most e, e sqrt 5 and e, for
  // e = 2^-53. Over three transforms of L levels and the product between them, that comes to less
  // than (13L + 3) e times the operands' Euclidean norms, each below 2^16 sqrt(2 * kLimbs).
  static constexpr double kErrorBound = 2 * kLimbs * 0x1p32 * (13 * kLevels + 3) * 0x1p-53;
  static_assert(kErrorBound < 1.0 / 128, "rounding to the nearest integer must be exact");

  HOST_DEVICE FftProducts(const Group<Team, kGroup>& group, Shared& shared, const Tables& twiddles)
      : group_(group), shared_(shared), twiddles_(twiddles) {}

  HOST_DEVICE Product Multiply(const Number& x, const Number& y) {
    group_.Sync();  // After the last product's reading.
    Spread(x, 0);
    Spread(y, 1);
    ROLLED for (int level = 0; level < kLevels; ++level) {
      ForEachButterfly(level, [](Points& points, int u, int v, const Complex& s) {
        UNROLL for (auto& operand : points) {
          const Complex low = operand[u], high = operand[v] * s;
          operand[u] = low + high, operand[v] = low - high;
        }
      });
    }
    ForEachIndex(0, kPoints,
                 [](Points& points, int k) { points[0][k] = points[0][k] * points[1][k]; });
    ROLLED for (int level = kLevels - 1; level >= 0; --level) {
      ForEachButterfly(level, [](Points& points, int u, int v, const Complex& s) {
        const Complex first = points[0][u], second = points[0][v];
        points[0][u] = first + second, points[0][v] = (first - second) * Complex{s.re, -s.im};
      });
    }
    Product product;
    const Word carry = Gather(0, {}, product.low);
    Gather(2 * kLimbs, carry, product.high);
    return product;
  }

 private:
  using Word = PerLaneOf<Team, uint32_t>;
  using Points = Complex[2][kPoints];
  static constexpr int kDigits = Format::kDigits;

  // Shares the indices out over each group's lanes.
  template <class Body>
  HOST_DEVICE void ForEachIndex(int first, int end, const Body& body) {
    group_.ForEachLane([&](int lane) {
      ROLLED for (int k = first + lane % kGroup; k < end; k += kGroup) {
        body(shared_.points[lane / kGroup], k);
      }
    });
    group_.Sync();
  }

  template <class Body>
  HOST_DEVICE void ForEachButterfly(int level, const Body& body) {
    const int half_bits = kLevels - 1 - level;
    ForEachIndex(0, kPoints / 2, [&](Points& points, int k) {
      const int modulus = k >> half_bits, u = k + (modulus << half_bits);
      body(points, u, u + (1 << half_bits), twiddles_.at[(1 << level) + modulus]);
    });
  }

  HOST_DEVICE void Spread(const Number& x, int operand) {
    group_.ForEachLane([&](int lane) {
      Complex* own = &shared_.points[lane / kGroup][operand][lane % kGroup * 2 * kDigits];
      UNROLL for (int k = 0; k < 2 * kDigits; ++k) {
        own[k] = {static_cast<double>(x[lane].at[k / 2] >> (k % 2 * 16) & 0xffff), 0};
      }
    });
    ForEachIndex(2 * kLimbs, kPoints, [&](Points& points, int k) { points[operand][k] = {}; });
  }

  // Turns the product's coefficients from `first` on into limbs, and returns their carry.
  HOST_DEVICE Word Gather(int first, const Word& carry, Number& x) const {
    Word carries;
    group_.ForEachLane([&](int lane) {
      const auto coefficient = [&](int offset) -> uint64_t {
        const int k = first + lane % kGroup * 2 * kDigits + offset;
        const Complex& point = shared_.points[lane / kGroup][0][k % kPoints];
        // It is within kErrorBound of a natural number.
        // NOLINTNEXTLINE(bugprone-incorrect-roundings)
        return static_cast<int64_t>((k < kPoints ? point.re : point.im) * (1.0 / kPoints) + 0.5);
      };
      uint64_t sum = 0;
      UNROLL for (int j = 0; j < kDigits; ++j) {
        sum = High(sum) + coefficient(2 * j) + (coefficient(2 * j + 1) << 16);
        x[lane].at[j] = Low(sum);
      }
      carries[lane] = High(sum);
    });
    return group_.Propagate(x, carries, carry);
  }

  Group<Team, kGroup> group_;
  Shared& shared_;
  const Tables& twiddles_;
};

}  // namespace stampede::engine::positional
