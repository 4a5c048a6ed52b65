#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "engine/engine.h"

namespace stampede {

enum class EngineKind : uint8_t { kCpu, kGpu };

// A process's engines: the CPU's at index 0, then any GPUs'. Outlives every key loaded into them.
class EngineSet {
 public:
  static constexpr int kCpuIndex = 0;

  // `cpu` takes every size class.
  EngineSet(std::unique_ptr<Engine> cpu, std::vector<std::unique_ptr<Engine>> gpus)
      : engines_(std::move(gpus)) {
    engines_.insert(engines_.begin(), std::move(cpu));
  }

  int size() const { return static_cast<int>(engines_.size()); }
  Engine& operator[](int index) const { return *engines_[index]; }
  static EngineKind KindOf(int index) {
    return index == kCpuIndex ? EngineKind::kCpu : EngineKind::kGpu;
  }

  // Where a class's work goes: to the GPUs if there are some and all take it, else to the CPU.
  EngineKind HomeOf(SizeClass size_class) const {
    const auto takes = [&](const auto& gpu) { return gpu->capacity(size_class).batch_size > 0; };
    return size() > 1 && std::all_of(engines_.begin() + 1, engines_.end(), takes)
               ? EngineKind::kGpu
               : EngineKind::kCpu;
  }

 private:
  std::vector<std::unique_ptr<Engine>> engines_;
};

}  // namespace stampede
