// Runs a kernel's block on the host, one lane after another. See portable.h.
#pragma once

#include <array>
#include <cstdint>

#include "engine/lanes/portable.h"

namespace stampede::engine {

// One step of a matrix product, for a quad's four fragments and four lanes of sums.
void MultiplyQuad(const Fragment* left, const MatrixTile* right, int tiles, bool add,
                  uint32_t* const* sums);
void MultiplyQuad(const Fragment* left, const LaneTiles* right, int tiles, bool add,
                  uint32_t* const* sums);

// May have fewer lanes than a warp, since every row costs time here.
template <int kLaneCount>
class HostTeam {
 public:
  static constexpr int kLanes = kLaneCount;
  template <class T>
  using PerLane = std::array<T, kLanes>;

  explicit HostTeam(int index) : index_(index) {}

  int index() const { return index_; }

  template <class Body>
  void ForEachLane(const Body& body) const {
    for (int lane = 0; lane < kLanes; ++lane) body(lane);
  }

  HostTeam Anew() const { return *this; }

  void Sync() const {}

  template <class ValueOf, class SourceOf>
  auto Shuffle(const ValueOf& value_of, const SourceOf& source_of) const {
    PerLane<decltype(value_of(0))> values;
    ForEachLane([&](int lane) { values[lane] = value_of(source_of(lane)); });
    return values;
  }

  template <class BitOf>
  uint32_t Vote(const BitOf& bit_of) const {
    uint32_t bits = 0;
    ForEachLane([&](int lane) { bits |= bit_of(lane) << lane; });
    return bits;
  }

  // The host has caches, so this reads every entry.
  template <int kEntries>
  static WordPair ReadAtSecretIndex(const WordPair* first, int stride, uint32_t index) {
    WordPair found = {};
    for (int entry = 0; entry < kEntries; ++entry, first += stride) {
      const Mask wanted = Mask::IfEqual(entry, index);
      for (int i = 0; i < 2; ++i) found.at[i] |= wanted.Keep(first->at[i]);
    }
    return found;
  }

  template <int kTiles, class Sums, class Left, class Tiles>
  void Multiply(PerLane<Sums>& sums, const Left& left, const Tiles* right, bool add) const {
    for (int quad = 0; quad < kLanes; quad += 4) {
      Fragment fragments[4];
      uint32_t* own_sums[4];
      for (int t = 0; t < 4; ++t) fragments[t] = left(quad + t), own_sums[t] = sums[quad + t].at;
      MultiplyQuad(fragments, right, kTiles, add, own_sums);
    }
  }

  void BeginProducts() const {}
  template <int kTiles, class Sums, class Left, class Tiles>
  void MultiplyAsync(PerLane<Sums>& sums, const Left& left, const Tiles* right, bool add) const {
    Multiply<kTiles>(sums, left, right, add);
  }
  void CommitProducts() const {}
  template <int kPending, int kTiles, class Sums>
  void AwaitProducts(PerLane<Sums>& /*sums*/) const {}

 private:
  int index_;
};

template <int kLanes>
class HostBlock {
 public:
  using Team = HostTeam<kLanes>;
  static constexpr int kTeams = 2;
  static constexpr int kThreads = kTeams * Team::kLanes;
  static constexpr int kTeamsInStep = 1;

  HostBlock(int index, void* shared) : index_(index), shared_(shared) {}

  int index() const { return index_; }
  void* shared() const { return shared_; }

  template <class Body>
  void ParallelFor(int count, const Body& body) const {
    for (int i = 0; i < count; ++i) body(i);
  }

  void Sync() const {}

  template <class Body>
  void ForEachTeam(int needed, const Body& body) const {
    for (int team = 0; team < needed; ++team) body(Team(team));
  }

 private:
  int index_;
  void* shared_;
};

}  // namespace stampede::engine
