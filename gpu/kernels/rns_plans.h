// The shapes of the RNS kernels, for each form and length of prime. All forms share one source.
#pragma once

#include <array>
#include <type_traits>

#include "engine/pipeline/finish_kernel.h"
#include "engine/pipeline/kernel.h"
#include "engine/pipeline/power_kernel.h"
#include "gpu/arithmetic/rns/ring.h"

namespace stampede::engine::gpu {

struct RnsPlan {
  rns::Shape one_key, any_key, finish;
};

// From the shortest primes to the longest.
inline constexpr int kRnsWidths = 4;
using RnsPlans = std::array<RnsPlan, kRnsWidths>;
using RnsKernels = std::array<KernelSet, kRnsWidths>;

// clang-format off

// For wgmma, and 227 KiB of shared memory. spill_test.sh holds these to their registers.
inline constexpr RnsPlans kHopperPlans = {{
    {.one_key = {.bits = 683, .warps = 16, .entries = 4, .shared_pairs = 6, .chunks_to_b = 1,
                 .chunks_to_a = 2, .buffers = 2, .one_key = true, .for_wgmma = true,
                 .moduli_in_registers = true},
     .any_key = {.bits = 683, .warps = 12, .entries = 4, .shared_pairs = 6, .chunks_to_b = 1,
                 .chunks_to_a = 2, .buffers = 2, .for_wgmma = true, .moduli_in_registers = true},
     .finish = {.bits = 683, .warps = 12, .entries = 1, .shared_pairs = 6, .chunks_to_b = 1,
                .chunks_to_a = 2, .buffers = 2, .for_wgmma = true, .moduli_in_registers = true}},
    {.one_key = {.bits = 1024, .warps = 8, .entries = 5, .shared_pairs = 9, .chunks_to_b = 1,
                 .chunks_to_a = 2, .buffers = 2, .one_key = true, .for_wgmma = true,
                 .moduli_in_registers = true},
     .any_key = {.bits = 1024, .warps = 8, .entries = 5, .shared_pairs = 9, .chunks_to_b = 1,
                 .chunks_to_a = 2, .buffers = 2, .for_wgmma = true, .moduli_in_registers = true},
     .finish = {.bits = 1024, .warps = 12, .entries = 1, .shared_pairs = 9, .chunks_to_b = 3,
                .chunks_to_a = 2, .for_wgmma = true}},
    {.one_key = {.bits = 1536, .warps = 8, .entries = 3, .shared_pairs = 11, .chunks_to_b = 2,
                 .chunks_to_a = 2, .buffers = 2, .one_key = true, .for_wgmma = true},
     .any_key = {.bits = 1536, .warps = 8, .entries = 3, .shared_pairs = 11, .global_pairs = 1,
                 .chunks_to_b = 4, .chunks_to_a = 2, .for_wgmma = true},
     .finish = {.bits = 1536, .warps = 8, .entries = 1, .shared_pairs = 13, .chunks_to_b = 2,
                .chunks_to_a = 2, .for_wgmma = true}},
    {.one_key = {.bits = 2048, .warps = 8, .entries = 2, .shared_pairs = 7, .global_pairs = 3,
                 .chunks_to_b = 6, .chunks_to_a = 4, .one_key = true, .for_wgmma = true},
     .any_key = {.bits = 2048, .warps = 8, .entries = 2, .shared_pairs = 7, .chunks_to_b = 5,
                 .chunks_to_a = 3, .for_wgmma = true, .factors_in_registers = false},
     .finish = {.bits = 2048, .warps = 8, .entries = 1, .shared_pairs = 15, .chunks_to_b = 5,
                .chunks_to_a = 3, .for_wgmma = true, .factors_in_registers = false}},
}};

// For mma.sync, and the 99 KiB of sm_86, sm_89 and sm_120. Longer primes leave one matrix in global
// memory.
inline constexpr RnsPlans kPlansIn99KiB = {{
    {.one_key = {.bits = 683, .warps = 12, .entries = 3, .shared_pairs = 4, .chunks_to_b = 2,
                 .chunks_to_a = 2, .one_key = true, .moduli_in_registers = true},
     .any_key = {.bits = 683, .warps = 12, .entries = 3, .shared_pairs = 4, .chunks_to_b = 2,
                 .chunks_to_a = 2},
     .finish = {.bits = 683, .warps = 12, .entries = 1, .shared_pairs = 6, .chunks_to_b = 2,
                .chunks_to_a = 2}},
    {.one_key = {.bits = 1024, .warps = 8, .entries = 3, .shared_pairs = 4, .chunks_to_b = 1,
                 .chunks_to_a = 1, .one_key = true, .moduli_in_registers = true},
     .any_key = {.bits = 1024, .warps = 8, .entries = 3, .shared_pairs = 4, .chunks_to_b = 3,
                 .chunks_to_a = 3, .buffers = 2},
     .finish = {.bits = 1024, .warps = 8, .entries = 1, .shared_pairs = 9, .chunks_to_b = 3,
                .chunks_to_a = 3}},
    {.one_key = {.bits = 1536, .warps = 8, .entries = 2, .shared_pairs = 6, .chunks_to_b = 7,
                 .chunks_to_a = 7, .buffers = 2, .one_key = true, .shared_matrices = 1},
     .any_key = {.bits = 1536, .warps = 8, .entries = 2, .shared_pairs = 6, .chunks_to_b = 7,
                 .chunks_to_a = 7, .buffers = 2, .shared_matrices = 1},
     .finish = {.bits = 1536, .warps = 8, .entries = 1, .shared_pairs = 12, .chunks_to_b = 7,
                .chunks_to_a = 7, .buffers = 2, .shared_matrices = 1}},
    {.one_key = {.bits = 2048, .warps = 8, .entries = 2, .shared_pairs = 2, .global_pairs = 10,
                 .chunks_to_b = 6, .chunks_to_a = 6, .buffers = 2, .one_key = true,
                 .shared_matrices = 1},
     .any_key = {.bits = 2048, .warps = 8, .entries = 2, .shared_pairs = 2, .global_pairs = 10,
                 .chunks_to_b = 9, .chunks_to_a = 9, .shared_matrices = 1,
                 .factors_in_registers = false},
     .finish = {.bits = 2048, .warps = 8, .entries = 1, .shared_pairs = 4, .chunks_to_b = 9,
                .chunks_to_a = 9, .shared_matrices = 1, .factors_in_registers = false}},
}};

// clang-format on

// Moves both matrices of a power kernel, and more of its table, into shared memory.
constexpr void Enlarge(rns::Shape& shape, int shared_pairs) {
  shape.shared_matrices = 2;
  shape.shared_pairs = shared_pairs;
  shape.global_pairs = 0;
}

// For sm_80. The matrices of 2,048-bit primes still do not fit.
inline constexpr RnsPlans kPlansIn163KiB = [] {
  RnsPlans plans = kPlansIn99KiB;
  Enlarge(plans[1].one_key, 9);
  Enlarge(plans[2].one_key, 8);
  return plans;
}();

// For sm_100.
inline constexpr RnsPlans kPlansIn227KiB = [] {
  RnsPlans plans = kPlansIn163KiB;
  Enlarge(plans[2].one_key, 13);
  Enlarge(plans[3].one_key, 7);
  Enlarge(plans[3].any_key, 7);
  return plans;
}();

// On the host, two quads of lanes.
template <class Target, rns::Shape kShape>
using RnsRing = rns::Ring<typename Target::template Block<kShape.warps, 8>, kShape>;

// A Target has a Block<warps, lanes on the host>, and a Compile<Body>() that returns a Kernel.
template <class Target, RnsPlan kPlan>
KernelSet CompileRns() {
  using OneKey = PowerKernel<RnsRing<Target, kPlan.one_key>>;
  using AnyKey = PowerKernel<RnsRing<Target, kPlan.any_key>>;
  using Finish = FinishKernel<RnsRing<Target, kPlan.finish>, typename AnyKey::Record>;
  static_assert(std::is_same_v<typename OneKey::Record, typename AnyKey::Record>);
  return {.one_key_power = Target::template Compile<OneKey>(),
          .any_key_power = Target::template Compile<AnyKey>(),
          .finish = Target::template Compile<Finish>()};
}

template <class Target, const RnsPlans& kPlans>
RnsKernels CompileRns() {
  return {CompileRns<Target, kPlans[0]>(), CompileRns<Target, kPlans[1]>(),
          CompileRns<Target, kPlans[2]>(), CompileRns<Target, kPlans[3]>()};
}

// Defined in rns_hopper.cu and rns_portable.cu.
RnsKernels HopperRnsKernels();
RnsKernels PortableRnsKernelsIn99KiB();
RnsKernels PortableRnsKernelsIn163KiB();
RnsKernels PortableRnsKernelsIn227KiB();

}  // namespace stampede::engine::gpu
