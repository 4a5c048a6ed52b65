#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace stampede {

// Runs a short task in a process and a session of its own, and waits for it. No signal to this
// process or to its group, even SIGKILL, stops the task halfway. This process has only one thread.
absl::Status RunToCompletion(absl::FunctionRef<absl::Status()> task);

}  // namespace stampede
