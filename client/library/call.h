// What a caller gives with an operation, and what it gets back.
#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/time/time.h"

namespace stampede {

struct CallOptions {
  std::optional<absl::Duration> timeout;  // Retries included. Unset means the client's.
  std::stop_token stop;                   // Cancels this caller's work alone.
};

struct Output {
  std::string bytes;  // The signature, plaintext or ciphertext. Verify gives none.
  uint32_t key_version = 0;
  absl::Cord request_id;  // As in ErrorRequestId. Empty for an operation that ran in this process.
};

// An error has a gRPC code, and the reason that ErrorReason reads.
using Result = absl::StatusOr<Output>;

// Runs exactly once: on one of the client's threads or, for a refusal, before the call that took it
// returns. It may start further calls, and must not block or destroy the client.
using Callback = absl::AnyInvocable<void(Result) &&>;

}  // namespace stampede
