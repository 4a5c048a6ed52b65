#pragma once

#include <memory>

#include "cpu/cpu_engine.h"
#include "engine/engine.h"
#include "engine/positional/positional_kernels.h"

namespace stampede {

struct VectorEngineOptions {
  int concurrency = UsableCores();
  int smallest_batch = 1;  // Smaller ones go to OpenSSL.
  double speed = 1;        // Roughly, against OpenSSL's. It sizes batches and queues.
};

// The GPU's pipeline around one of the CPU's arithmetics, on the caller's thread. Keys beyond
// RSA-4096, and any batch with a retry, go to a CpuEngine. `kernels` are compiled for the host.
std::unique_ptr<Engine> NewVectorEngine(const engine::PositionalKernels& kernels,
                                        const VectorEngineOptions& options = {});

}  // namespace stampede
