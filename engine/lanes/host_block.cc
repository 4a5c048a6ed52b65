#include "engine/lanes/host_block.h"

#include <cstdint>

namespace stampede::engine {

void MultiplyQuad(const Fragment* left, const MatrixTile* right, int tiles, bool add,
                  uint32_t* const* sums) {
  int16_t rows[2][kStepBytes];
  for (int t = 0; t < 4; ++t) {
    for (int i = 0; i < 16; ++i) {
      const int word = i / 4, byte = i % 4;
      rows[word % 2][16 * (word / 2) + 4 * t + byte] =
          static_cast<uint8_t>(left[t].at[word] >> (8 * byte));
    }
  }
  for (int tile = 0; tile < tiles; ++tile) {
    for (int column = 0; column < 8; ++column) {
      for (int r = 0; r < 2; ++r) {
        int32_t dot = 0;
        for (int k = 0; k < 16; ++k) {
          dot += rows[r][k] * int16_t{right[tile].bytes[0][column][k]};
          dot += rows[r][16 + k] * int16_t{right[tile].bytes[1][column][k]};
        }
        uint32_t& sum = sums[column / 2][4 * tile + 2 * r + column % 2];
        sum = (add ? sum : 0) + dot;
      }
    }
  }
}

}  // namespace stampede::engine
