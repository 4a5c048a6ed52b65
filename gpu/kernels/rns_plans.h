// The shapes of the RNS kernels, for each form and size class. All forms share one source.
#pragma once

#include <array>
#include <type_traits>

#include "engine/pipeline/finish_kernel.h"
#include "engine/pipeline/kernel.h"
#include "engine/pipeline/power_kernel.h"
#include "gpu/arithmetic/rns/ring.h"

namespace stampede::engine::gpu {

struct RnsPlan {
  rns::Shape one_key = {};  // None, if it has no limbs.
  rns::Shape any_key;
  rns::Shape finish;
};

// clang-format off

// For wgmma, and 227 KiB of shared memory. spill_test.sh holds these to their registers.
inline constexpr std::array<RnsPlan, 3> kHopperPlans = {{
    {.one_key = {.limbs = 32, .warps = 8, .entries = 5, .shared_pairs = 9, .chunks_to_b = 1,
                 .chunks_to_a = 2, .buffers = 2, .one_key = true, .moduli_in_registers = true},
     .any_key = {.limbs = 32, .warps = 8, .entries = 5, .shared_pairs = 9, .chunks_to_b = 1,
                 .chunks_to_a = 2, .buffers = 2, .moduli_in_registers = true},
     .finish = {.limbs = 32, .warps = 12, .entries = 1, .shared_pairs = 9, .chunks_to_b = 3,
                 .chunks_to_a = 2}},
    {.one_key = {.limbs = 48, .warps = 8, .entries = 3, .shared_pairs = 11, .chunks_to_b = 2,
                 .chunks_to_a = 2, .buffers = 2, .one_key = true},
     .any_key = {.limbs = 48, .warps = 8, .entries = 3, .shared_pairs = 11, .global_pairs = 1,
                 .chunks_to_b = 4, .chunks_to_a = 2},
     .finish = {.limbs = 48, .warps = 8, .entries = 1, .shared_pairs = 13, .chunks_to_b = 2,
                 .chunks_to_a = 2}},
    {.one_key = {.limbs = 64, .warps = 8, .entries = 2, .shared_pairs = 7, .global_pairs = 3,
                 .chunks_to_b = 6, .chunks_to_a = 3, .one_key = true},
     .any_key = {.limbs = 64, .warps = 8, .entries = 2, .shared_pairs = 7, .chunks_to_b = 5,
                 .chunks_to_a = 3, .factors_in_registers = false},
     .finish = {.limbs = 64, .warps = 8, .entries = 1, .shared_pairs = 15, .chunks_to_b = 5,
                 .chunks_to_a = 3, .factors_in_registers = false}},
}};

// For mma.sync, and the 99 KiB of sm_86 and sm_89. The larger matrices stay in global memory.
inline constexpr std::array<RnsPlan, 3> kPortablePlans = {{
    {.any_key = {.limbs = 32, .warps = 8, .entries = 5, .shared_pairs = 4, .chunks_to_b = 3,
                 .chunks_to_a = 3, .shared_matrices = false},
     .finish = {.limbs = 32, .warps = 8, .entries = 1, .shared_pairs = 9, .chunks_to_b = 3,
                 .chunks_to_a = 3}},
    {.any_key = {.limbs = 48, .warps = 8, .entries = 3, .shared_pairs = 8, .chunks_to_b = 7,
                 .chunks_to_a = 7, .shared_matrices = false, .factors_in_registers = false},
     .finish = {.limbs = 48, .warps = 8, .entries = 1, .shared_pairs = 13, .chunks_to_b = 7,
                 .chunks_to_a = 7, .shared_matrices = false, .factors_in_registers = false}},
    {.any_key = {.limbs = 64, .warps = 8, .entries = 2, .shared_pairs = 12, .chunks_to_b = 9,
                 .chunks_to_a = 9, .shared_matrices = false, .factors_in_registers = false},
     .finish = {.limbs = 64, .warps = 8, .entries = 1, .shared_pairs = 18, .chunks_to_b = 9,
                 .chunks_to_a = 9, .shared_matrices = false, .factors_in_registers = false}},
}};

// clang-format on

// On the host, two quads of lanes.
template <class Target, rns::Shape kShape>
using RnsRing = rns::Ring<typename Target::template Block<kShape.warps, 8>, kShape>;

// A Target has a Block<warps, lanes on the host>, and a Compile<Body>() that returns a Kernel.
template <class Target, RnsPlan kPlan>
KernelSet CompileRns() {
  using AnyKey = PowerKernel<RnsRing<Target, kPlan.any_key>>;
  using Finish = FinishKernel<RnsRing<Target, kPlan.finish>, typename AnyKey::Record>;
  KernelSet kernels = {.any_key_power = Target::template Compile<AnyKey>(),
                       .finish = Target::template Compile<Finish>()};
  if constexpr (kPlan.one_key.limbs != 0) {
    using OneKey = PowerKernel<RnsRing<Target, kPlan.one_key>>;
    static_assert(std::is_same_v<typename OneKey::Record, typename AnyKey::Record>);
    kernels.one_key_power = Target::template Compile<OneKey>();
  }
  return kernels;
}

template <class Target, const std::array<RnsPlan, 3>& kPlans>
std::array<KernelSet, 3> CompileRns() {
  return {CompileRns<Target, kPlans[0]>(), CompileRns<Target, kPlans[1]>(),
          CompileRns<Target, kPlans[2]>()};
}

// Defined in rns_hopper.cu and rns_portable.cu.
std::array<KernelSet, 3> HopperRnsKernels();
std::array<KernelSet, 3> PortableRnsKernels();

}  // namespace stampede::engine::gpu
