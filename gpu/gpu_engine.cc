#include "gpu/gpu_engine.h"

#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "engine/device/device_engine.h"
#include "gpu/device/cuda_device.h"
#include "gpu/kernels/registry.h"

namespace stampede::engine::gpu {

absl::StatusOr<std::vector<std::unique_ptr<Engine>>> CreateEngines(const EngineOptions& options) {
  const absl::StatusOr<int> visible = CountCudaDevices();
  if (!visible.ok()) return visible.status();
  std::vector<int> ordinals = options.devices;
  if (ordinals.empty()) {
    ordinals.resize(*visible);
    std::iota(ordinals.begin(), ordinals.end(), 0);
  }

  std::vector<std::unique_ptr<Engine>> engines;
  for (const int ordinal : ordinals) {
    if (ordinal < 0 || ordinal >= *visible) {
      return absl::InvalidArgumentError(
          absl::StrCat("there is no GPU ", ordinal, ": they are numbered 0 to ", *visible - 1));
    }
    absl::StatusOr<CudaDevice> gpu = OpenCudaDevice(ordinal);
    if (!gpu.ok()) return gpu.status();
    absl::StatusOr<Arithmetic> arithmetic = ChooseArithmetic(options.arithmetic, gpu->card);
    if (!arithmetic.ok()) return arithmetic.status();
    absl::StatusOr<std::unique_ptr<Engine>> engine =
        CreateDeviceEngine(std::move(gpu->device), *std::move(arithmetic));
    if (!engine.ok()) return engine.status();
    engines.push_back(*std::move(engine));
  }
  return engines;
}

}  // namespace stampede::engine::gpu
