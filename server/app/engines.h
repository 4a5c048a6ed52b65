#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "batching/engine_set.h"

// The only place that knows which engines exist.
namespace stampede {

enum class EngineChoice : uint8_t { kAuto, kGpu, kCpu };

// The values of --arithmetic.
std::vector<std::string> ArithmeticNames();

struct EngineFlags {
  EngineChoice choice = EngineChoice::kAuto;
  std::string arithmetic;  // A known name, for the GPUs or the CPU. Otherwise, the fastest.
  std::vector<int>
      devices;  // CUDA ordinals, an engine for each; or empty for all that are visible.
};

// UNAVAILABLE means that the machine has no GPU.
using GpuEngines = absl::StatusOr<std::vector<std::unique_ptr<Engine>>>;
using GpuOpener = std::function<GpuEngines(const EngineFlags&)>;
GpuEngines OpenCudaGpus(const EngineFlags& flags);

// kAuto goes without GPUs only where there is none and the flags name neither one nor its
// arithmetic, and says so: one that cannot run the kernels is an error.
absl::StatusOr<EngineSet> CreateEngineSet(const EngineFlags& flags, const GpuOpener& open_gpus);

}  // namespace stampede
