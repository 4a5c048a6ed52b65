#include "cpu/arithmetic/emulated_ifma.h"

#include <cstdint>

#include "cpu/arithmetic/plans.h"
#include "engine/device/host_device.h"

namespace stampede {
namespace {

using ifma::Vector;

struct Emulation {
  template <int kShift>
  [[gnu::noinline]] static void AddHalf(Vector& sum, const Vector& x, const Vector& y) {
    for (int lane = 0; lane < ifma::kLanes; ++lane) {
      const unsigned __int128 factor = x[lane] & ifma::kDigitMask;
      const auto half = static_cast<uint64_t>(factor * (y[lane] & ifma::kDigitMask) >> kShift);
      sum[lane] += half & ifma::kDigitMask;
    }
  }
  static void AddLow(Vector& sum, const Vector& x, const Vector& y) { AddHalf<0>(sum, x, y); }
  static void AddHigh(Vector& sum, const Vector& x, const Vector& y) {
    AddHalf<ifma::kDigitBits>(sum, x, y);
  }
};

template <int kDigits>
using EmulatedProducts = ifma::Products<Emulation, kDigits>;

}  // namespace

engine::PositionalKernels EmulatedIfmaKernels() {
  return engine::CompilePositional<engine::HostTarget, IfmaPlan<EmulatedProducts>>();
}

engine::Chain EmulatedIfmaChain() {
  return engine::CompileChain<engine::HostTarget, IfmaPlan<EmulatedProducts>, 48>();
}

}  // namespace stampede
