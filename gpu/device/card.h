#pragma once

#include <cstddef>

namespace stampede::engine::gpu {

// What decides the kernels that a GPU runs.
struct Card {
  int compute_capability;  // 90 for sm_90.
  size_t shared_bytes;     // The most that a block may have.
};

}  // namespace stampede::engine::gpu
