// A client's errors have a gRPC code, a message for people, and often a reason for programs.
#pragma once

#include <grpcpp/client_context.h>

#include <chrono>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "client/connection_options.h"

namespace stampede {

// One of docs/api.md's reasons, such as KEY_NOT_FOUND, or the client's own CLIENT_QUEUE_FULL,
// CALL_RESET or HANDSHAKE_FAILED. Empty if it has none.
std::string ErrorReason(const absl::Status& error);

// The reason also ends the message.
absl::Status ErrorWithReason(absl::StatusCode code, std::string_view reason,
                             std::string_view message);

// The server's name for the call that failed, which merged operations share. Empty if no server
// answered.
std::string ErrorRequestId(const absl::Status& error);
absl::Status WithRequestId(absl::Status error, const absl::Cord& id);
// The same name, of a call that has ended.
absl::Cord RequestIdOf(const grpc::ClientContext& context);

// The server's reason for a call that has ended. Empty if it gave none.
std::string FailureReason(const grpc::ClientContext& context);

// How long the server asked the caller to wait, by an error from CallError. Zero if it did not.
std::chrono::milliseconds RetryAfter(const absl::Status& error);

// The code that the server gave a call that has ended, even if a proxy's reset has replaced it.
absl::StatusCode FailureCode(const grpc::Status& status, std::string_view reason);

// What a call's status means for one who connected with `options`. A call that was cut off without
// the server's status is UNAVAILABLE with CALL_RESET, and one that TLS kept out is UNAVAILABLE with
// HANDSHAKE_FAILED.
absl::Status CallError(const grpc::Status& status, const grpc::ClientContext& context,
                       const ConnectionOptions& options);

// Whether the server was out of reach or busy, and so has not said no.
inline bool IsTransient(const absl::Status& error) {
  return absl::IsUnavailable(error) || absl::IsResourceExhausted(error) ||
         absl::IsDeadlineExceeded(error);
}

// Whether the other end closed a new connection, with no word from the server.
bool HungUp(const grpc::Status& status, const grpc::ClientContext& context);

absl::Status NeedsTlsError(const ConnectionOptions& options);
absl::Status NoAnswerError(const ConnectionOptions& options);

}  // namespace stampede
