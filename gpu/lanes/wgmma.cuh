// Hopper's warpgroup matrix product, for the widths that the kernels use.
#pragma once

#include <cstdint>

#include "engine/lanes/portable.h"

namespace stampede::engine::gpu {

extern __shared__ MatrixTile dynamic_shared[];

// PTX wants every accumulator spelled out. SUMS_n names those of n tiles, and BIND_n binds them.
#define BIND_TILE(i) \
  "+r"(d[4 * (i)]), "+r"(d[4 * (i) + 1]), "+r"(d[4 * (i) + 2]), "+r"(d[4 * (i) + 3])
#define SUMS_1 "%0, %1, %2, %3"
#define BIND_1 BIND_TILE(0)
#define SUMS_2 SUMS_1 ", %4, %5, %6, %7"
#define BIND_2 BIND_1, BIND_TILE(1)
#define SUMS_4 SUMS_2 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define BIND_4 BIND_2, BIND_TILE(2), BIND_TILE(3)
#define SUMS_6 SUMS_4 ", %16, %17, %18, %19, %20, %21, %22, %23"
#define BIND_6 BIND_4, BIND_TILE(4), BIND_TILE(5)
#define SUMS_8 SUMS_6 ", %24, %25, %26, %27, %28, %29, %30, %31"
#define BIND_8 BIND_6, BIND_TILE(6), BIND_TILE(7)
#define SUMS_10 SUMS_8 ", %32, %33, %34, %35, %36, %37, %38, %39"
#define BIND_10 BIND_8, BIND_TILE(8), BIND_TILE(9)
#define SUMS_12 SUMS_10 ", %40, %41, %42, %43, %44, %45, %46, %47"
#define BIND_12 BIND_10, BIND_TILE(10), BIND_TILE(11)
#define SUMS_14 SUMS_12 ", %48, %49, %50, %51, %52, %53, %54, %55"
#define BIND_14 BIND_12, BIND_TILE(12), BIND_TILE(13)
#define SUMS_16 SUMS_14 ", %56, %57, %58, %59, %60, %61, %62, %63"
#define BIND_16 BIND_14, BIND_TILE(14), BIND_TILE(15)
#define SUMS_18 SUMS_16 ", %64, %65, %66, %67, %68, %69, %70, %71"
#define BIND_18 BIND_16, BIND_TILE(16), BIND_TILE(17)
#define WGMMA(width, sums, inputs, ...)                                                         \
  asm volatile("wgmma.mma_async.sync.aligned.m64" width "k32.s32.u8.u8 {" sums "}, " inputs ";" \
               : __VA_ARGS__                                                                    \
               : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "l"(b), "n"(kAdd))

// Starts d = a * tiles, or d += a * tiles if kAdd. `tiles` is in shared memory.
template <int kTiles, int kAdd>
__device__ __forceinline__ void Wgmma(uint32_t* d, const Fragment& a, const MatrixTile* tiles) {
  // Unswizzled 8x16-byte core matrices, 128 bytes apart along K and 256 along N, in units of 16.
  // The offset from the start of shared memory is a constant, so each descriptor costs one
  // addition.
  const auto start = static_cast<uint32_t>(__cvta_generic_to_shared(dynamic_shared)) >> 4 & 0x3fff;
  const auto offset = static_cast<uint32_t>((tiles - dynamic_shared) * sizeof(MatrixTile) >> 4);
  uint64_t b;
  asm("mov.b64 %0, {%1, 16};" : "=l"(b) : "r"(start + offset + (8 << 16)));
  if constexpr (kTiles == 1) {
    WGMMA("n8", SUMS_1, "{%4, %5, %6, %7}, %8, %9", BIND_1);
  } else if constexpr (kTiles == 4) {
    WGMMA("n32", SUMS_4, "{%16, %17, %18, %19}, %20, %21", BIND_4);
  } else if constexpr (kTiles == 6) {
    WGMMA("n48", SUMS_6, "{%24, %25, %26, %27}, %28, %29", BIND_6);
  } else if constexpr (kTiles == 8) {
    WGMMA("n64", SUMS_8, "{%32, %33, %34, %35}, %36, %37", BIND_8);
  } else if constexpr (kTiles == 10) {
    WGMMA("n80", SUMS_10, "{%40, %41, %42, %43}, %44, %45", BIND_10);
  } else if constexpr (kTiles == 12) {
    WGMMA("n96", SUMS_12, "{%48, %49, %50, %51}, %52, %53", BIND_12);
  } else if constexpr (kTiles == 14) {
    WGMMA("n112", SUMS_14, "{%56, %57, %58, %59}, %60, %61", BIND_14);
  } else if constexpr (kTiles == 18) {
    WGMMA("n144", SUMS_18, "{%72, %73, %74, %75}, %76, %77", BIND_18);
  } else {
    static_assert(kTiles == 0, "add this width");
  }
}

}  // namespace stampede::engine::gpu
