#include "gpu/tests/platforms.h"

#include <utility>
#include <vector>

#include "engine/device/host_device.h"
#include "gpu/device/cuda_device.h"
#include "gpu/kernels/registry.h"
#include "gpu/kernels/rns_arithmetic.h"
#include "gpu/kernels/rns_plans.h"

namespace stampede::engine::gpu {
namespace {

template <const auto& kPlans>
Platform::Parts Emulate() {
  return {NewHostDevice(), RnsArithmetic<kPlans>("rns", CompileRns<HostTarget, kPlans>())};
}

}  // namespace

absl::StatusOr<Platform::Parts> Platform::Open() const {
  if (emulated) return portable ? Emulate<kPortablePlans>() : Emulate<kHopperPlans>();

  if (const absl::StatusOr<int> count = CountCudaDevices(); !count.ok()) return count.status();
  absl::StatusOr<CudaDevice> gpu = OpenCudaDevice(0);
  if (!gpu.ok()) return gpu.status();
  absl::StatusOr<Arithmetic> arithmetic =
      ChooseArithmetic(portable ? "rns-portable" : "rns", gpu->compute_capability);
  if (!arithmetic.ok()) return arithmetic.status();
  return Parts{std::move(gpu->device), *std::move(arithmetic)};
}

std::vector<Platform> Platforms() {
  return {{.name = "HostHopper", .emulated = true, .portable = false},
          {.name = "HostPortable", .emulated = true, .portable = true},
          {.name = "GpuFastest", .emulated = false, .portable = false},
          {.name = "GpuPortable", .emulated = false, .portable = true}};
}

}  // namespace stampede::engine::gpu
