#pragma once

#include "engine/device/arithmetic.h"
#include "engine/positional/positional_kernels.h"

namespace stampede::engine {

// Binds a positional ring's kernels to their records, for the engine.
Arithmetic PositionalArithmetic(const PositionalKernels& compiled);

}  // namespace stampede::engine
