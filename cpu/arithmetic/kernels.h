// The CPU's arithmetics, compiled into the pipeline for a host device.
#pragma once

#include "engine/positional/positional_kernels.h"

namespace stampede {

gpu::PositionalKernels Simd2Kernels();
gpu::PositionalKernels Scalar32Kernels();
// Running these needs AVX-512 IFMA.
gpu::PositionalKernels IfmaKernels();

}  // namespace stampede
