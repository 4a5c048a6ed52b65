// Runs a kernel's block on an NVIDIA GPU. See portable.h.
#pragma once

#ifdef __CUDACC__  // Or cuda_target.cuh has a stand-in.

#include <cstdint>

#include "engine/lanes/portable.h"
#include "gpu/lanes/wgmma.cuh"

namespace stampede::engine::gpu {

// A warp. Its matrix products are mma.sync, which needs sm_80.
class Warp {
 public:
  static constexpr int kLanes = 32;
  // How many teams must run a product together.
  static constexpr int kTeamsInStep = 1;

  template <class T>
  struct PerLane {
    __device__ T& operator[](int /*lane*/) { return mine; }
    __device__ const T& operator[](int /*lane*/) const { return mine; }
    T mine;
  };

  explicit __device__ Warp(int index) : index_(index) {}

  __device__ int index() const { return index_; }

  template <class Body>
  __device__ __forceinline__ void ForEachLane(const Body& body) const {
    body(lane());
  }

  // The same warp, for a rare path inside a loop. The path's addresses are then worked out when it
  // runs, instead of in advance, when they would crowd the registers.
  __device__ Warp Anew() const {
    Warp same = *this;
    same.lane_ = static_cast<int>(Fresh(lane_) % kLanes);
    return same;
  }

  // Makes the lanes' writes to memory visible to each other.
  __device__ void Sync() const { __syncwarp(); }

  // Each lane receives value_of(source_of(lane)).
  template <class ValueOf, class SourceOf>
  __device__ __forceinline__ auto Shuffle(const ValueOf& value_of,
                                          const SourceOf& source_of) const {
    return PerLane<decltype(value_of(0))>{__shfl_sync(~0U, value_of(lane()), source_of(lane()))};
  }

  // Bit i of the result is bit_of(i), which is 0 or 1.
  template <class BitOf>
  __device__ __forceinline__ uint32_t Vote(const BitOf& bit_of) const {
    return __ballot_sync(~0U, bit_of(lane()));
  }

  // Returns first[index * stride]. Requires: `first` is in shared memory, which has no cache, and
  // the stride is a multiple of 128 bytes, so that the index does not change the banks.
  template <int kEntries>
  static __device__ WordPair ReadAtSecretIndex(const WordPair* first, int stride, uint32_t index) {
    return first[index * stride];
  }

  // sums = left * right for one step, plus the old sums if `add`. left(lane) gives a Fragment.
  template <int kTiles, class Sums, class Left>
  __device__ __forceinline__ void Multiply(PerLane<Sums>& sums, const Left& left,
                                           const MatrixTile* right, bool add) const {
    UNROLL for (int tile = 0; tile < kTiles; ++tile) {
      const uint32_t* b = reinterpret_cast<const uint32_t*>(right + tile) + lane();
      MultiplyTile(sums.mine.at + 4 * tile, left(lane()), b[0], b[kLanes], add);
    }
  }
  template <int kTiles, class Sums, class Left>
  __device__ __forceinline__ void Multiply(PerLane<Sums>& sums, const Left& left,
                                           const LaneTiles* right, bool add) const {
    UNROLL for (int pair = 0; pair < kTiles / 2; ++pair) {
      const uint4 b = reinterpret_cast<const uint4*>(right + pair)[lane()];
      MultiplyTile(sums.mine.at + 8 * pair, left(lane()), b.x, b.y, add);
      MultiplyTile(sums.mine.at + 8 * pair + 4, left(lane()), b.z, b.w, add);
    }
  }

  // The same product, free to run in the background: BeginProducts, any number of MultiplyAsync,
  // and CommitProducts make a group. AwaitProducts returns once at most kPending groups are
  // unfinished; until then a group's sums and fragments must not be touched.
  __device__ void BeginProducts() const {
    Sync();  // Or the matrices' loads are hoisted out of the loop, into spilled registers.
  }
  template <int kTiles, class Sums, class Left, class Tiles>
  __device__ __forceinline__ void MultiplyAsync(PerLane<Sums>& sums, const Left& left,
                                                const Tiles* right, bool add) const {
    Multiply<kTiles>(sums, left, right, add);
  }
  __device__ void CommitProducts() const {}
  template <int kPending, int kTiles, class Sums>
  __device__ void AwaitProducts(PerLane<Sums>& /*sums*/) const {}

 protected:
  __device__ int lane() const { return lane_; }

 private:
  static __device__ __forceinline__ void MultiplyTile(uint32_t* d, const Fragment& a, uint32_t b0,
                                                      uint32_t b1, bool add) {
    if (!add) d[0] = d[1] = d[2] = d[3] = 0;
    asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
        : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b0), "r"(b1));
  }

  int index_;
  int lane_ = static_cast<int>(threadIdx.x % kLanes);
};

// A warp whose background products are Hopper's wgmma, run by four warps together. Their right
// operands must be in shared memory.
class HopperWarp : public Warp {
 public:
  static constexpr int kTeamsInStep = 4;

  using Warp::Warp;

  __device__ void BeginProducts() const { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

  template <int kTiles, class Sums, class Left>
  __device__ __forceinline__ void MultiplyAsync(PerLane<Sums>& sums, const Left& left,
                                                const MatrixTile* right, bool add) const {
    if (add) {
      Wgmma<kTiles, 1>(sums.mine.at, left(lane()), right);
    } else {
      Wgmma<kTiles, 0>(sums.mine.at, left(lane()), right);
    }
  }

  __device__ void CommitProducts() const { asm volatile("wgmma.commit_group.sync.aligned;"); }

  template <int kPending, int kTiles, class Sums>
  __device__ __forceinline__ void AwaitProducts(PerLane<Sums>& sums) const {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending));
    // Keeps the compiler from reading the sums before the wait.
    UNROLL for (int i = 0; i < 4 * kTiles; ++i) asm volatile("" : "+r"(sums.mine.at[i]));
  }
};

template <class WarpType, int kWarps>
class CudaBlock {
 public:
  using Team = WarpType;
  static constexpr int kTeams = kWarps;
  static constexpr int kThreads = kTeams * Team::kLanes;
  static constexpr int kTeamsInStep = Team::kTeamsInStep;

  __device__ int index() const { return static_cast<int>(blockIdx.x); }

  __device__ void* shared() const { return dynamic_shared; }

  // Spreads body(0) to body(count - 1) over the threads.
  template <class Body>
  __device__ __forceinline__ void ParallelFor(int count, const Body& body) const {
    UNROLL_BY(3) for (int i = static_cast<int>(threadIdx.x); i < count; i += kThreads) body(i);
  }

  // Waits for every thread, and makes their writes visible to each other and to matrix products.
  __device__ void Sync() const {
    if constexpr (kTeamsInStep > 1) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
  }

  // Calls body(team) on the first `needed` teams, and on any others that must keep them company.
  template <class Body>
  __device__ __forceinline__ void ForEachTeam(int needed, const Body& body) const {
    const int running = (needed + kTeamsInStep - 1) / kTeamsInStep * kTeamsInStep;
    // The shuffle tells the compiler that a warp agrees on its index.
    const int team = __shfl_sync(~0U, static_cast<int>(threadIdx.x) / Team::kLanes, 0);
    if (team < running) body(Team(team));
  }
};

}  // namespace stampede::engine::gpu

#endif
