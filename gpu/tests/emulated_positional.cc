#include "gpu/tests/emulated_positional.h"

#include "engine/device/host_device.h"
#include "gpu/kernels/positional_plans.h"

namespace stampede::engine::gpu {

std::vector<PositionalKernels> EmulatedPositionalKernels() {
  std::vector<PositionalKernels> all = CompileOptionalPlans<HostTarget>();
  all.push_back(CompilePositional<HostTarget, DefaultPlan>());
  return all;
}

}  // namespace stampede::engine::gpu
