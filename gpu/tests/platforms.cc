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
  if (emulated) return portable ? Emulate<kPlansIn99KiB>() : Emulate<kHopperPlans>();

  if (const absl::StatusOr<int> count = CountCudaDevices(); !count.ok()) return count.status();
  absl::StatusOr<CudaDevice> gpu = OpenCudaDevice(0);
  if (!gpu.ok()) return gpu.status();
  absl::StatusOr<Arithmetic> chosen = ChooseArithmetic(arithmetic, gpu->card);
  if (!chosen.ok()) return chosen.status();
  return Parts{std::move(gpu->device), *std::move(chosen)};
}

std::vector<Platform> Platforms() {
  return {
      {.name = "HostHopper", .emulated = true, .portable = false},
      {.name = "HostPortable", .emulated = true, .portable = true},
      {.name = "GpuFastest", .emulated = false, .portable = false},
      {.name = "GpuPortable", .emulated = false, .portable = true},
      {.name = "GpuIn163", .emulated = false, .portable = true, .arithmetic = "rns-portable-163"},
      {.name = "GpuIn99", .emulated = false, .portable = true, .arithmetic = "rns-portable-99"}};
}

}  // namespace stampede::engine::gpu
