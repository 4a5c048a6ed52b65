#pragma once

#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "batching/engine_set.h"
#include "batching/key_handle.h"

namespace stampede {

// A key that may yet serve, or why it may not.
using Candidate = absl::StatusOr<std::shared_ptr<const KeyHandle>>;

// Tries each key once on every engine of its home, and the CPU engine, which redoes failed checks,
// on a key of each size class. The answers are known beforehand, so an engine's own check is not
// taken on trust. Goes round the queue, so it shows in no metric. A key that fails is replaced by
// an error that names the device.
void SelfTest(const EngineSet& engines, std::span<Candidate> keys);

}  // namespace stampede
