#pragma once

#include <algorithm>
#include <cstdint>

#include "engine/arithmetic/ring.h"
#include "engine/lanes/portable.h"
#include "gpu/arithmetic/rns/extension.h"

namespace stampede::engine::gpu::rns {

// One lane's part of a table of kEntries numbers, read at a secret index. The first kSharedPairs
// pairs of words lie in shared memory. The rest are scanned: the last kGlobalPairs in global
// memory, and the others in registers.
template <class Team, int kSlots, int kEntries, int kSharedPairs, int kGlobalPairs>
class WindowTable {
 public:
  // One team's memory.
  struct Shared {
    WordPair at[kEntries][kSharedPairs][2][Team::kLanes];
  };

  struct Global {
    WordPair at[kEntries][std::max(kGlobalPairs, 1)][2][Team::kLanes];
  };

  // One row's operand code, decoded.
  struct Choice {
    Choice() = default;
    HOST_DEVICE explicit Choice(uint32_t code) : square(Mask::IfEqual(code, kSquare)) {
      entry = kEntries == 1 ? 0 : square.Select(0, code - 1);
      UNROLL for (int e = 0; e < kEntries; ++e) is[e] = Mask::IfEqual(code, e + 1);
    }

    Mask square, is[kEntries];
    uint32_t entry;
  };

  HOST_DEVICE void Attach(Shared& shared, Global& global, int lane) {
    global_ = &global.at[0][0][0][lane];
    first_ = &shared.at[0][0][0][lane];
    Forget();
  }

  // Frees the table's registers for other work.
  HOST_DEVICE void Forget() { held_ = {}; }

  // `entry` is public.
  HOST_DEVICE void Keep(int entry, const Number<kSlots>& x) {
    UNROLL for (int pair = 0; pair < kSlots; ++pair) {
      UNROLL for (int r = 0; r < 2; ++r) {
        const WordPair words = {{x.at[2 * pair][r], x.at[2 * pair + 1][r]}};
        if (pair < kSharedPairs) {
          first_[entry * kStride + Offset(pair, r)] = words;
        } else {
          UNROLL for (int e = 0; e < kEntries; ++e) {
            if (e == entry) Scanned(e, pair, r) = words;
          }
        }
      }
    }
  }

  // Returns a word of the chosen entry, or `own` for a square. It reads the table either way.
  HOST_DEVICE uint32_t Operand(const Choice& choice, int word, int r, uint32_t own) {
    const int pair = word / 2;
    if (pair < kSharedPairs) {
      const WordPair words = Team::template ReadAtSecretIndex<kEntries>(first_ + Offset(pair, r),
                                                                        kStride, choice.entry);
      return choice.square.Select(own, words.at[word % 2]);
    }
    UNROLL for (int e = 0; e < kEntries; ++e) {
      const WordPair words = Scanned(e, pair, r);
      own = choice.is[e].Select(words.at[word % 2], own);
    }
    return own;
  }

 private:
  static constexpr int kHeldPairs = kSlots - kSharedPairs - kGlobalPairs;
  static constexpr int kStride = kSharedPairs * 2 * Team::kLanes;
  static_assert(kSharedPairs >= 1 && kHeldPairs >= 0 && kStride * sizeof(WordPair) % 128 == 0);

  static HOST_DEVICE int Offset(int pair, int r) { return (2 * pair + r) * Team::kLanes; }

  HOST_DEVICE WordPair& Scanned(int entry, int pair, int r) {
    const int global_pair = pair - kSharedPairs - kHeldPairs;
    if (global_pair >= 0) return global_[Offset(entry * kGlobalPairs + global_pair, r)];
    return held_.at[entry][pair - kSharedPairs][r];
  }

  WordPair *first_, *global_;
  struct {
    WordPair at[kEntries][std::max(kHeldPairs, 1)][2];
  } held_;
};

}  // namespace stampede::engine::gpu::rns
