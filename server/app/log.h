#pragma once

#include <cstdint>
#include <string_view>

// The ordinary log, which is ours and gRPC's, on standard error.
namespace stampede {

// From now on no LOG waits for standard error, and GRPC_VERBOSITY governs gRPC's lines alone. Call
// it once, after absl::InitializeLog, and before gRPC or any other thread starts.
void DetachLog();

// How many lines have found the backlog full since the last call.
uint64_t TakeLostLogLines();

// Before the process ends. Once the log is detached, this waits for standard error a second at
// most.
void FinishLog(std::string_view last_words = "");

}  // namespace stampede
