// The CPU's arithmetics, compiled into the pipeline for a host device.
#pragma once

#include "engine/positional/positional_kernels.h"

namespace stampede {

engine::PositionalKernels Simd2Kernels();
engine::PositionalKernels Scalar32Kernels();
// Running these needs AVX-512 IFMA.
engine::PositionalKernels IfmaKernels();

}  // namespace stampede
