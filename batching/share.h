#pragma once

#include <cstdint>

namespace stampede {

// Whether a caller who holds `own` of something may ask for more. Anyone may until `total` reaches
// `capacity`. From then on only those may who hold less than an equal part of it, so a caller who
// holds nothing is never turned away. `holders` counts this caller.
constexpr bool WithinShare(int64_t own, int64_t total, int64_t capacity, int64_t holders) {
  return total < capacity || own * holders < capacity;
}

}  // namespace stampede
