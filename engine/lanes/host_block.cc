#include "engine/lanes/host_block.h"

#include <cstdint>
#include <cstring>

namespace stampede::engine {
namespace {

uint8_t ByteOf(const Fragment& fragment, int r, int h, int byte) {
  return static_cast<uint8_t>(fragment.at[2 * h + r] >> (8 * byte));
}

void Put(int32_t dot, int tile, int r, int column, bool add, uint32_t* const* sums) {
  uint32_t& sum = sums[column / 2][4 * tile + 2 * r + column % 2];
  sum = (add ? sum : 0) + dot;
}

}  // namespace

// Both lay the rows out in the order of a column's bytes, so that the sums vectorize.
void MultiplyQuad(const Fragment* left, const MatrixTile* right, int tiles, bool add,
                  uint32_t* const* sums) {
  int16_t rows[2][kStepBytes];
  for (int r = 0; r < 2; ++r) {
    for (int k = 0; k < kStepBytes; ++k) rows[r][k] = ByteOf(left[k % 16 / 4], r, k / 16, k % 4);
  }
  for (int tile = 0; tile < tiles; ++tile) {
    for (int column = 0; column < 8; ++column) {
      for (int r = 0; r < 2; ++r) {
        int32_t dot = 0;
        for (int k = 0; k < 16; ++k) {
          dot += rows[r][k] * int16_t{right[tile].bytes[0][column][k]};
          dot += rows[r][16 + k] * int16_t{right[tile].bytes[1][column][k]};
        }
        Put(dot, tile, r, column, add, sums);
      }
    }
  }
}

void MultiplyQuad(const Fragment* left, const LaneTiles* right, int tiles, bool add,
                  uint32_t* const* sums) {
  int16_t rows[2][kStepBytes];
  for (int r = 0; r < 2; ++r) {
    for (int k = 0; k < kStepBytes; ++k) rows[r][k] = ByteOf(left[k / 8], r, k / 4 % 2, k % 4);
  }
  for (int tile = 0; tile < tiles; ++tile) {
    for (int column = 0; column < 8; ++column) {
      uint8_t bytes[kStepBytes];
      for (int t = 0; t < 4; ++t) {
        std::memcpy(bytes + 8 * t, right[tile / 2].bytes[column][t][tile % 2], 8);
      }
      for (int r = 0; r < 2; ++r) {
        int32_t dot = 0;
        for (int k = 0; k < kStepBytes; ++k) dot += rows[r][k] * int16_t{bytes[k]};
        Put(dot, tile, r, column, add, sums);
      }
    }
  }
}

}  // namespace stampede::engine
