// Makes ifma_products.h a method of engine/positional/ring.h.
#pragma once

#include <cstdint>

#include "cpu/arithmetic/ifma_products.h"
#include "cpu/arithmetic/wide_reduction.h"
#include "engine/lanes/portable.h"
#include "engine/positional/format.h"
#include "engine/positional/ring.h"

namespace stampede::ifma {

// A team's lanes are a vector's.
template <class TeamType, int kCount, class Products>
struct InVectors {
  using Team = TeamType;
  using Digit = uint64_t;
  static constexpr int kDigits = kCount;
  using Number = Numbers<kDigits>;
  using Stored = Number;
  static_assert(Team::kLanes == kLanes);

  static Digit Get(const Number& x, int lane, int j) { return x.at[j][lane]; }
  static void Set(Number& x, int lane, int j, Digit digit) { x.at[j][lane] = digit; }
  static void Stash(const Team& /*team*/, const Number& x, Stored& to) { to = x; }
  static void Fetch(const Team& /*team*/, const Stored& from, Number& x) { x = from; }

  template <int kEntries>
  static void Pick(const Team& team, const Stored* table,
                   const engine::PerLaneOf<Team, engine::positional::Codes>& codes, const Number& x,
                   Number& y) {
    Numbers<1> all = {};
    team.ForEachLane([&](int lane) { all.at[0][lane] = codes[lane].at[0]; });
    Products::Pick(table, kEntries, all.at[0], x, y);
  }
};

template <class Team, int kLimbs, template <int> class ProductsOf>
class Method {
  static constexpr int kDigits = kLimbs * 5 / 8;
  using Products = ProductsOf<kDigits>;

 public:
  using Format =
      engine::positional::Format<InVectors<Team, kDigits, Products>, kLimbs, 1, kDigitBits>;
  using Number = typename Format::Number;
  using Shared = engine::positional::Nothing;
  using Tables = engine::positional::Nothing;
  static constexpr int kRadixBits = Format::kBits;
  static_assert(kRadixBits >= 32 * kLimbs + 2);
  static constexpr auto kReduceBlock = ReduceBlockInWideWords<kLimbs>;

  template <class PrimeOf>
  explicit Method(const engine::positional::Context<Method, PrimeOf>& context) {
    context.Read(engine::positional::kModulus, moduli_.p);
    for (int lane = 0; lane < kLanes; ++lane) {
      const uint32_t* inverse = context.negated_inverse(lane);
      moduli_.negated_inverse[lane] = uint64_t{inverse[1]} << 32 | inverse[0];
    }
  }

  void Square(Number& x) const { Products::Square(x, moduli_); }
  void Multiply(Number& x, const Number& y) const { Products::Multiply(x, y, moduli_); }

 private:
  Moduli<kDigits> moduli_ = {};
};

}  // namespace stampede::ifma
