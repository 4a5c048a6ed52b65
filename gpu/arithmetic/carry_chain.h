#pragma once

#include <cstdint>

#include "engine/lanes/portable.h"

namespace stampede::engine::positional {

// Additions that each take the carry of the one before. On a GPU that is the thread's one carry
// flag, so a chain must end before the next begins.
class CarryChain {
 public:
  HOST_DEVICE CarryChain() {
#ifdef __CUDA_ARCH__
    asm volatile("add.cc.u32 %0, 0, 0;" : "=r"(carry_));
#endif
  }

  HOST_DEVICE void Add(uint32_t& sum, uint32_t addend) {
#ifdef __CUDA_ARCH__
    asm volatile("addc.cc.u32 %0, %0, %1;" : "+r"(sum) : "r"(addend));
#else
    AddAs<uint64_t>(sum, addend);
#endif
  }

  HOST_DEVICE void Add(uint64_t& sum, uint64_t addend) {
#ifdef __CUDA_ARCH__
    asm volatile("addc.cc.u64 %0, %0, %1;" : "+l"(sum) : "l"(addend));
#else
    AddAs<unsigned __int128>(sum, addend);
#endif
  }

  // The factors have half the sum's width.
  HOST_DEVICE void AddProduct(uint32_t& sum, uint32_t x, uint32_t y) { Add(sum, x * y); }

  HOST_DEVICE void AddProduct(uint64_t& sum, uint32_t x, uint32_t y) {
#ifdef __CUDA_ARCH__
    // ptxas joins the two halves into one wide multiplication.
    asm volatile(
        "{ .reg .u32 low, high; mov.b64 {low, high}, %0;"
        "madc.lo.cc.u32 low, %1, %2, low; madc.hi.cc.u32 high, %1, %2, high;"
        "mov.b64 %0, {low, high}; }"
        : "+l"(sum)
        : "r"(x), "r"(y));
#else
    Add(sum, uint64_t{x} * y);
#endif
  }

 private:
  template <class Wider, class Word>
  void AddAs(Word& sum, Word addend) {
    const Wider total = Wider{sum} + addend + carry_;
    sum = static_cast<Word>(total);
    carry_ = static_cast<uint32_t>(total >> (8 * sizeof(Word)));
  }

  uint32_t carry_ = 0;
};

}  // namespace stampede::engine::positional
