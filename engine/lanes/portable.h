// What lets one kernel source compile for the device and for the host.
//
// A kernel is a template over a Block: threads that share memory, divided into Teams that run in
// lockstep (on the device, warps). State that differs between lanes lives in Team::PerLane, and is
// touched inside Team::ForEachLane. cuda_block.cuh and host_block.h are the two implementations.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#ifdef __CUDACC__
#define HOST_DEVICE __host__ __device__ __forceinline__
#else
#define HOST_DEVICE inline
#endif

#ifdef __CUDA_ARCH__
#define UNROLL _Pragma("unroll")
#define PRAGMA(text) _Pragma(#text)
#define UNROLL_BY(count) PRAGMA(unroll(count))
#define ROLLED _Pragma("unroll 1")
#else
#define UNROLL
#define UNROLL_BY(count)
#define ROLLED
#endif

namespace stampede::engine {

template <class Team, class T>
using PerLaneOf = typename Team::template PerLane<T>;

// Calls body(i) for i below kCount, with i a compile-time constant.
template <int kCount, int kFirst = 0, class Body>
HOST_DEVICE void Unrolled(const Body& body) {
  if constexpr (kFirst < kCount) {
    body(std::integral_constant<int, kFirst>());
    Unrolled<kCount, kFirst + 1>(body);
  }
}

// Returns x, and keeps the compiler from moving work that depends on it out of a loop.
HOST_DEVICE uint32_t Fresh(uint32_t x) {
  asm volatile("" : "+r"(x));
  return x;
}

// All ones or all zeros, hidden from the optimizer so that it cannot become a branch.
class Mask {
 public:
  Mask() = default;

  // Requires: bit is 0 or 1.
  static HOST_DEVICE Mask FromBit(uint32_t bit) {
    Mask mask;
    mask.bits_ = 0 - bit;
    asm("" : "+r"(mask.bits_));
    return mask;
  }
  static HOST_DEVICE Mask IfZero(uint32_t x) { return FromBit((~x & (x - 1)) >> 31); }
  static HOST_DEVICE Mask IfEqual(uint32_t x, uint32_t y) { return IfZero(x ^ y); }

  HOST_DEVICE uint32_t Keep(uint32_t x) const { return x & bits_; }
  HOST_DEVICE uint32_t Select(uint32_t if_set, uint32_t if_clear) const {
    return (if_set & bits_) | (if_clear & ~bits_);
  }

 private:
  uint32_t bits_;
};

// Two words that move in one access.
struct alignas(8) WordPair {
  uint32_t at[2];
};

// Also stands for any memory that is copied or cleared.
struct alignas(16) __attribute__((may_alias)) WordQuad {
  uint32_t at[4];
};

// Reads four aligned words of global memory in one access, which the compiler may not split.
HOST_DEVICE WordQuad ReadGlobal(const uint32_t* words) {
#ifdef __CUDA_ARCH__
  WordQuad quad;
  asm volatile("ld.global.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(quad.at[0]), "=r"(quad.at[1]), "=r"(quad.at[2]), "=r"(quad.at[3])
               : "l"(__cvta_generic_to_global(words))
               : "memory");
  return quad;
#else
  return *reinterpret_cast<const WordQuad*>(words);
#endif
}

// Both use all of a block's threads, on whole WordQuads.
template <class Block>
HOST_DEVICE void Clear(const Block& block, void* memory, size_t bytes) {
  block.ParallelFor(static_cast<int>(bytes / sizeof(WordQuad)),
                    [&](int i) { static_cast<WordQuad*>(memory)[i] = {}; });
}
template <class Block, class T>
HOST_DEVICE void Copy(const Block& block, const T& from, T& to) {
  constexpr size_t kBytes = sizeof(T);
  block.ParallelFor(kBytes / sizeof(WordQuad), [&](int i) {
    reinterpret_cast<WordQuad*>(&to)[i] = reinterpret_cast<const WordQuad*>(&from)[i];
  });
}

// Matrix products take unsigned bytes and give 32-bit sums, in the layouts of PTX's m16n8k32.
//
// Each quad of lanes holds two rows of the left operand. For one step of 32 bytes, lane t of the
// quad supplies a Fragment: at[2 * h + r] is bytes 16h + 4t to 16h + 4t + 3 of row r. For each tile
// of 8 columns it receives four sums: 2 * r + c is column 2t + c of row r.
using Fragment = WordQuad;
inline constexpr int kStepBytes = 32;

// One step of the right operand, in either of two orders. Each holds kTiles tiles of eight columns.
//
// As wgmma reads it.
struct alignas(128) MatrixTile {
  static constexpr int kTiles = 1;
  HOST_DEVICE uint8_t& At(int row, int column) { return bytes[row / 16][column][row % 16]; }

  uint8_t bytes[2][8][16];
};

// As mma.sync's lanes take it, each in one access: two words of each tile.
struct alignas(128) LaneTiles {
  static constexpr int kTiles = 2;
  HOST_DEVICE uint8_t& At(int row, int column) {
    return bytes[column % 8][row % 16 / 4][column / 8][row / 16][row % 4];
  }

  uint8_t bytes[8][4][kTiles][2][4];
};

}  // namespace stampede::engine
