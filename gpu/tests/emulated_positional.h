#pragma once

#include <vector>

#include "engine/positional/positional_kernels.h"

namespace stampede::engine::gpu {

// Every plan of positional_plans.h, for a host device.
std::vector<PositionalKernels> EmulatedPositionalKernels();

}  // namespace stampede::engine::gpu
