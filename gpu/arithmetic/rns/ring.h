// Montgomery multiplication in a residue number system, with both base extensions done as byte
// matrix products. ../ring.h is the contract, bounds.h proves the bounds, and docs/arithmetic.md
// derives the method.
#pragma once

#include <cstdint>
#include <type_traits>
#include <variant>

#include "engine/arithmetic/ring.h"
#include "engine/lanes/portable.h"
#include "gpu/arithmetic/rns/channel.h"
#include "gpu/arithmetic/rns/conversion.h"
#include "gpu/arithmetic/rns/extension.h"
#include "gpu/arithmetic/rns/layout.h"
#include "gpu/arithmetic/rns/shape.h"
#include "gpu/arithmetic/rns/window_table.h"

namespace stampede::engine::gpu::rns {

template <class BlockType, Shape kShape>
class Ring {
 public:
  using Block = BlockType;
  using Team = typename Block::Team;
  using Layout = rns::Layout<kShape.bits>;
  using Tables = typename Layout::Tables;
  using Prime = typename Layout::Prime;
  template <class T>
  using PerLane = typename Team::template PerLane<T>;

  static constexpr int kLimbs = Layout::kLimbs, kPartLimbs = Layout::kPartLimbs;
  static constexpr int kEntries = kShape.entries;
  static constexpr int kWindowBits = 0;
  static constexpr bool kOneKey = kShape.one_key, kMixesPrimes = false;
  static constexpr int kRows = Team::kLanes / 2;
  // How many different operand codes a lane needs, and the row that each belongs to.
  static constexpr int kCodes = kOneKey ? 1 : 2;
  struct Codes {
    uint32_t at[kCodes];
  };
  static HOST_DEVICE int RowOfCode(int lane, int code) { return RowOf(lane, code); }

 private:
  static constexpr int kSlots = Layout::kSlots;
  static constexpr int kSteps = Layout::kSteps;
  static constexpr int kSharedMatrices = kShape.shared_matrices;
  static constexpr bool kFactorsInRegisters = kShape.factors_in_registers || kOneKey;
  static constexpr bool kModuliInRegisters = kShape.moduli_in_registers;
  static constexpr bool kSubtract = Layout::Bounds::NeedsSubtraction(kOneKey);
  static_assert(kSharedMatrices >= (kShape.for_wgmma ? 2 : int{kOneKey}));

  template <bool kAbsent, class T>
  using Unless = std::conditional_t<kAbsent, std::monostate, T>;
  using Tiles = std::conditional_t<kShape.for_wgmma, MatrixTile, LaneTiles>;
  using ToB = typename Layout::template Extension<Tiles>;
  using ToA = typename Layout::template Return<Tiles>;
  using Table = WindowTable<Team, kSlots, kEntries, kShape.shared_pairs, kShape.global_pairs>;

 public:
  // A block's shared memory.
  struct Shared {
    [[no_unique_address]] Unless<kSharedMatrices == 0, ToB> a_to_b;
    [[no_unique_address]] Unless<kSharedMatrices != 2, ToA> b_to_a;
    [[no_unique_address]] Unless<kModuliInRegisters, typename Layout::Moduli> moduli;
    typename Table::Shared tables[Block::kTeams];
  };

  // A team's global memory.
  struct Scratch {
    SpreadNumbers<Team::kLanes, kSlots> loaded, saved;
    typename Table::Global table;
    WordPair factors[kFactorsInRegisters ? 1 : 2 * kSlots][Team::kLanes];
    Unpropagated<Layout> rows[kRows];
  };

  // Fills the block's shared memory; the block must Sync before a Ring uses it. `prime` is read
  // only with one key.
  static HOST_DEVICE void Prepare(const Block& block, const Tables& tables, const Prime& prime) {
    Shared& shared = *static_cast<Shared*>(block.shared());
    if constexpr (!kModuliInRegisters) Copy(block, tables.moduli, shared.moduli);
    if constexpr (kOneKey) {
      FoldPrime<Layout>(block, tables, prime, shared.a_to_b);
    } else if constexpr (kSharedMatrices > 0) {
      Copy(block, ExtensionsOf(tables).a_to_b, shared.a_to_b);
    }
    if constexpr (kSharedMatrices > 1) Copy(block, ExtensionsOf(tables).b_to_a, shared.b_to_a);
  }

  // Calls body(row) once for each row, each on a lane of its own.
  template <class AnyTeam, class Body>
  static HOST_DEVICE void ForEachRow(const AnyTeam& team, const Body& body) {
    team.ForEachLane([&](int lane) {
      if (lane % 4 < 2) body(RowOf(lane, lane % 4));
    });
    team.Sync();
  }

  template <class PrimeOf>
  HOST_DEVICE Ring(const Block& block, const Team& team, const Tables& tables, Scratch& scratch,
                   const PrimeOf& prime_of)
      : team_(team),
        tables_(tables),
        shared_(*static_cast<Shared*>(block.shared())),
        scratch_(scratch) {
    team_.ForEachLane([&](int lane) {
      x_[lane] = {};
      table_[lane].Attach(shared_.tables[team_.index()], scratch_.table, lane);
      UNROLL for (int word = 0; word < 2 * kSlots; ++word) {
        moduli_[lane].at[word] = tables.moduli.at[word][lane % 4];
        moduli_[lane].negated[word] = tables.moduli.negated[word][lane % 4];
      }
      if constexpr (!kOneKey) {
        ForEachWord([&](int word, int r) {
          Factor(lane, word, r) = prime_of(RowOf(lane, r)).factors.At(lane % 4, word);
        });
      }
    });
  }

  template <class BlockOf, class PrimeOf>
  HOST_DEVICE void Load(int words, const BlockOf& block_of, const PrimeOf& prime_of) {
    FromBytes<Layout>(team_, tables_, words, block_of, prime_of, scratch_.loaded);
    Fetch(scratch_.loaded);
  }

  template <class PrimeOf>
  HOST_DEVICE void LoadConstant(int constant, const PrimeOf& prime_of) {
    team_.Anew().ForEachLane([&](int lane) {
      ForEachWord([&](int word, int r) {
        x_[lane].at[word][r] = prime_of(RowOf(lane, r)).constants[constant].At(lane % 4, word);
      });
    });
  }

  HOST_DEVICE void Keep(int entry) {
    team_.ForEachLane([&](int lane) { table_[lane].Keep(entry, x_[lane]); });
  }

  HOST_DEVICE void Save() {
    team_.Anew().ForEachLane([&](int lane) {
      ForEachWord(
          [&](int word, int r) { scratch_.saved.at[word][lane].at[r] = x_[lane].at[word][r]; });
    });
  }

  HOST_DEVICE void Restore() { Fetch(scratch_.saved); }

  // x = x * y / M mod p, for the y that each row's code chooses.
  // Requires: both are below 2^kValueBits * p, or are 1 and what Load gave.  Ensures: so is x.
  HOST_DEVICE void Multiply(const PerLane<Codes>& codes) {
    team_.ForEachLane([&](int lane) {
      UNROLL for (int i = 0; i < kCodes; ++i) {
        choices_[lane].at[i] = typename Table::Choice(codes[lane].at[i]);
      }
    });
    FindQuotientInA();
    DivideInB();
    ExtendToA();
  }

  template <class LimbsOf, class PrimeOf>
  HOST_DEVICE void Store(const LimbsOf& limbs_of, const PrimeOf& prime_of) {
    ToLimbSums<Layout>(team_.Anew(), tables_, x_, scratch_.rows);
    team_.Sync();
    ForEachRow(team_.Anew(), [&](int row) {
      Propagate<Layout>(scratch_.rows[row], prime_of(row)).Store(limbs_of(row));
    });
    team_.ForEachLane([&](int lane) { x_[lane] = {}, table_[lane].Forget(); });
  }

 private:
  struct Choices {
    typename Table::Choice at[kCodes];
  };
  struct LaneModuli {
    Modulus at[2 * kSlots];
    uint32_t negated[2 * kSlots];
  };

  template <class Body>
  static HOST_DEVICE void ForEachWord(const Body& body) {
    UNROLL for (int word = 0; word < 2 * kSlots; ++word) {
      UNROLL for (int r = 0; r < 2; ++r) body(word, r);
    }
  }

  HOST_DEVICE Modulus ModulusOf(int lane, int word) const {
    if constexpr (kModuliInRegisters) {
      return {Fresh(moduli_[lane].at[word].value), moduli_[lane].at[word].negated_inverse};
    } else {
      return shared_.moduli.at[word][lane % 4];
    }
  }
  HOST_DEVICE uint32_t MinusModulus(int lane, int word) const {
    if constexpr (kModuliInRegisters) {
      return moduli_[lane].negated[word];
    } else {
      return shared_.moduli.negated[word][lane % 4];
    }
  }

  // One channel of x * y.
  HOST_DEVICE uint64_t Product(int lane, int word, int r) {
    const uint32_t own = x_[lane].at[word][r];
    return uint64_t{own} * table_[lane].Operand(choices_[lane].at[r % kCodes], word, r, own);
  }

  // Leaves the Montgomery quotient -x * y / p in base A, less the factors that the matrix holds.
  HOST_DEVICE void FindQuotientInA() {
    team_.ForEachLane([&](int lane) {
      UNROLL for (int slot = 0; slot < kSlots; ++slot) {
        const Modulus m = ModulusOf(lane, slot);
        UNROLL for (int r = 0; r < 2; ++r) {
          uint32_t quotient = Redc(Product(lane, slot, r), m);
          if constexpr (!kOneKey)
            quotient = Redc(uint64_t{quotient} * Fresh(Factor(lane, slot, r)), m);
          x_[lane].at[slot][r] = quotient;
        }
      }
    });
  }

  // Leaves (x * y + quotient * p) / M in base B. The division is exact.
  HOST_DEVICE void DivideInB() {
    Extend<Layout, kShape.chunks_to_b, kShape.buffers>(
        team_, a_to_b(),
        [&](int lane, int step) { return StepOf<Layout>(x_[lane], 0, step, zero_); }, [] {},
        [&](int lane, int slot, int r, TwoParts sum) {
          const int word = kSlots + slot;
          const uint32_t minus_m = MinusModulus(lane, word);
          uint64_t multiple = sum.AsDoubleWord();
          if constexpr (!kOneKey) {
            multiple = uint64_t{sum.Fold(Layout::kRadixB, minus_m)} * Fresh(Factor(lane, word, r));
          }
          const uint32_t residue = Redc(Product(lane, word, r) + multiple, ModulusOf(lane, word));
          x_[lane].at[word][r] = kSubtract ? SubtractIfFits(residue, 0 - minus_m) : residue;
        });
  }

  // Copies base B's number into base A. Beta is worked out under the steps that do not need it.
  HOST_DEVICE void ExtendToA() {
    const auto base_b = [&](int lane, int step) {
      return StepOf<Layout>(x_[lane], kSlots, step, zero_);
    };
    PerLane<ColumnSums<1>> fractions;
    PerLane<Fragment> last_step;
    team_.BeginProducts();
    UNROLL for (int step = 0; step < kSteps; ++step) {
      team_.template MultiplyAsync<1>(
          fractions, [&](int lane) { return base_b(lane, step); }, &b_to_a().fractions[step],
          step > 0);
    }
    team_.CommitProducts();
    Extend<Layout, kShape.chunks_to_a, kShape.buffers>(
        team_, b_to_a().matrix,
        [&](int lane, int step) {
          return step < kSteps - 1 ? base_b(lane, step) : last_step[lane];
        },
        [&] {
          team_.CommitProducts();
          team_.template AwaitProducts<1, 1>(fractions);
          team_.ForEachLane([&](int lane) {
            last_step[lane] = StepWithBeta<Layout>(x_[lane], fractions[lane], lane, kSteps - 1);
          });
          team_.BeginProducts();
        },
        [&](int lane, int slot, int r, TwoParts sum) {
          x_[lane].at[slot][r] = sum.Fold(Layout::kRadixA, MinusModulus(lane, slot));
        });
  }

  HOST_DEVICE void Fetch(const SpreadNumbers<Team::kLanes, kSlots>& from) {
    team_.Anew().ForEachLane([&](int lane) {
      UNROLL for (int word = 0; word < 2 * kSlots; ++word) {
        const WordPair rows = from.at[word][lane];
        x_[lane].at[word][0] = rows.at[0], x_[lane].at[word][1] = rows.at[1];
      }
    });
  }

  static HOST_DEVICE const typename Layout::template Extensions<Tiles>& ExtensionsOf(
      const Tables& tables) {
    if constexpr (kShape.for_wgmma) {
      return tables.for_wgmma;
    } else {
      return tables.for_lanes;
    }
  }
  HOST_DEVICE const ToB& a_to_b() const {
    if constexpr (kSharedMatrices > 0) {
      return shared_.a_to_b;
    } else {
      return ExtensionsOf(tables_).a_to_b;
    }
  }
  HOST_DEVICE const ToA& b_to_a() const {
    if constexpr (kSharedMatrices > 1) {
      return shared_.b_to_a;
    } else {
      return ExtensionsOf(tables_).b_to_a;
    }
  }

  HOST_DEVICE uint32_t& Factor(int lane, int word, int r) {
    if constexpr (kFactorsInRegisters) {
      return factors_[lane].at[word][r];
    } else {
      return scratch_.factors[word][lane].at[r];
    }
  }

  const Team team_;
  const Tables& tables_;
  Shared& shared_;
  Scratch& scratch_;
  const uint32_t zero_ = Fresh(0);
  PerLane<Number<kSlots>> x_;
  PerLane<Number<kSlots>> factors_;
  PerLane<Table> table_;
  PerLane<LaneModuli> moduli_;
  PerLane<Choices> choices_;
};

}  // namespace stampede::engine::gpu::rns
