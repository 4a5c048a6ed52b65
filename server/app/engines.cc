#include "server/app/engines.h"

#include <memory>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cpu/registry.h"
#include "gpu/gpu_engine.h"

namespace stampede {
namespace {

// Empty unless the flags name one of the GPU's.
std::string GpuArithmetic(const EngineFlags& flags) {
  return absl::c_linear_search(engine::gpu::ArithmeticNames(), flags.arithmetic) ? flags.arithmetic
                                                                                 : "";
}

}  // namespace

std::vector<std::string> ArithmeticNames() {
  std::vector<std::string> names = CpuArithmeticNames();
  names.insert(names.begin(), engine::gpu::ArithmeticNames().begin(),
               engine::gpu::ArithmeticNames().end());
  return names;
}

GpuEngines OpenCudaGpus(const EngineFlags& flags) {
  return engine::gpu::CreateEngines({.arithmetic = GpuArithmetic(flags), .devices = flags.devices});
}

absl::StatusOr<EngineSet> CreateEngineSet(const EngineFlags& flags, const GpuOpener& open_gpus) {
  const bool for_gpu = !GpuArithmetic(flags).empty();
  const std::string cpu_choices = absl::StrJoin(CpuArithmeticNames(Processor::This()), ", ");
  if (for_gpu && flags.choice == EngineChoice::kCpu) {
    return absl::InvalidArgumentError(absl::StrCat(
        "--arithmetic ", flags.arithmetic, " needs a GPU; --engine cpu can run ", cpu_choices));
  }
  absl::StatusOr<std::unique_ptr<Engine>> cpu = CreateCpuEngine(for_gpu ? "" : flags.arithmetic);
  if (!cpu.ok()) return cpu.status();

  std::vector<std::unique_ptr<Engine>> gpus;
  if (flags.choice != EngineChoice::kCpu) {
    GpuEngines found = open_gpus(flags);
    if (found.ok()) {
      gpus = *std::move(found);
    } else if (flags.choice == EngineChoice::kAuto && flags.devices.empty() && !for_gpu &&
               absl::IsUnavailable(found.status())) {
      LOG(WARNING) << "No GPU, so the CPU does all the work: " << found.status().message();
    } else {
      return absl::Status(found.status().code(),
                          absl::StrCat("cannot use a GPU: ", found.status().message(),
                                       "; --engine cpu runs without one",
                                       for_gpu ? ", and can run " + cpu_choices : ""));
    }
  }
  return EngineSet(*std::move(cpu), std::move(gpus));
}

}  // namespace stampede
