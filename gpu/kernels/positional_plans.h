// The GPU's arithmetics that need no tensor cores, in shapes that fit sm_75's 64 KiB of shared
// memory. The list at the end drives the server, the tests and the benchmark.
#pragma once

#include <string_view>
#include <vector>

#include "engine/positional/positional_kernels.h"
#include "gpu/arithmetic/barrett/barrett.h"
#include "gpu/arithmetic/barrett/fft_products.h"
#include "gpu/arithmetic/barrett/plain_products.h"
#include "gpu/arithmetic/dpf.h"
#include "gpu/arithmetic/two_pass/two_pass.h"
#include "gpu/arithmetic/warp.h"

namespace stampede::engine::gpu {

// Each kSlowness is from docs/methods.md, for the middle size.

// The paper's best lanes for a number, or twice those, for latency.
template <bool kWide>
struct DpfPlan {
  static constexpr std::string_view kName = kWide ? "dpf-wide" : "dpf";
  static constexpr int kSlowness = kWide ? 16 : 9;
  static constexpr int Group(int limbs) { return (limbs <= 32 ? 4 : 8) * (kWide ? 2 : 1); }
  static constexpr int Warps(int /*limbs*/) { return 4; }
  static constexpr int HostLanes(int limbs) { return 2 * Group(limbs); }
  template <class Team, int kLimbs>
  using Method = positional::Dpf<Team, kLimbs, Group(kLimbs)>;
};

template <int kDigitBits>
struct TwoPassPlan {
  static constexpr std::string_view kName = kDigitBits == 32 ? "two-pass" : "two-pass-16";
  static constexpr int kSlowness = kDigitBits == 32 ? 5 : 15;
  static constexpr int Warps(int limbs) { return limbs <= 32 ? 4 : 2; }
  static constexpr int HostLanes(int /*limbs*/) { return 2; }
  template <class Team, int kLimbs>
  using Method = positional::TwoPass<Team, kLimbs, kDigitBits>;
};

struct WarpPlan {
  static constexpr std::string_view kName = "warp";
  static constexpr int kSlowness = 9;
  static constexpr int Warps(int /*limbs*/) { return 4; }
  static constexpr int HostLanes(int /*limbs*/) { return 32; }
  template <class Team, int kLimbs>
  using Method = positional::WarpMethod<Team, kLimbs, 16>;
};

struct BarrettPlan {
  static constexpr std::string_view kName = "barrett";
  static constexpr int kSlowness = 12;
  static constexpr int Warps(int /*limbs*/) { return 4; }
  static constexpr int HostLanes(int /*limbs*/) { return 8; }
  template <class Team, int kLimbs>
  using Method = positional::Barrett<positional::PlainProducts<Team, kLimbs, 4>>;
};

struct BarrettFftPlan {
  static constexpr std::string_view kName = "barrett-fft";
  static constexpr int kSlowness = 95;
  static constexpr int Warps(int /*limbs*/) { return 4; }
  static constexpr int HostLanes(int /*limbs*/) { return 32; }
  template <class Team, int kLimbs>
  using Method = positional::Barrett<positional::FftProducts<Team, kLimbs, 16>>;
};

// For a card that cannot run RNS.
using DefaultPlan = TwoPassPlan<32>;

template <class Target>
std::vector<PositionalKernels> CompileOptionalPlans() {
  return {
      CompilePositional<Target, TwoPassPlan<16>>(), CompilePositional<Target, DpfPlan<false>>(),
      CompilePositional<Target, DpfPlan<true>>(),   CompilePositional<Target, WarpPlan>(),
      CompilePositional<Target, BarrettPlan>(),     CompilePositional<Target, BarrettFftPlan>()};
}

}  // namespace stampede::engine::gpu
