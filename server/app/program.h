#pragma once

#include "server/app/engines.h"

namespace stampede {

// The whole of stampede-server, on the GPUs that `open_gpus` gives. Returns the exit code, or
// exits.
int RunProgram(int argc, const char* const* argv, const GpuOpener& open_gpus);

}  // namespace stampede
