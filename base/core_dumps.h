#pragma once

namespace stampede {

// From now on the kernel writes no core, and only root may attach a debugger or read this process's
// memory. Anyone can still read /proc/PID/status.
void ForbidCoreDumps();

}  // namespace stampede
