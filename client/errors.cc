#include "client/errors.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "proto/wire_limits.h"

namespace stampede {
namespace {

bool SaysHungUp(std::string_view message) {
  return std::ranges::any_of(
      std::array{"socket closed", "connection reset", "broken pipe", "handshake"},
      [&](const char* words) { return absl::StrContainsIgnoreCase(message, words); });
}

// gRPC tells why it could not connect only in the words of its `message`.
absl::Status WhyUnreachable(std::string_view message, const ConnectionOptions& options) {
  const auto says = [&](std::string_view words) {
    return absl::StrContainsIgnoreCase(message, words);
  };
  const auto rejected = [&](const auto&... cause) {
    return ErrorWithReason(absl::StatusCode::kUnavailable, "HANDSHAKE_FAILED",
                           absl::StrCat(cause..., ": ", message));
  };
  // A proxy whose servers are restarting looks the same as these, so waiting may help.
  const auto absent = [&](const auto&... cause) {
    return absl::UnavailableError(absl::StrCat(cause..., ": ", message));
  };
  const std::string& server = options.server;
  if (says("certificate verify failed") || says("certificate signature failure")) {
    return rejected("the certificate of ", server, " has expired, or is not from ",
                    options.tls_ca.empty() ? "a CA of this system (see --tls-ca)"
                                           : "--tls-ca " + options.tls_ca);
  }
  if (says("is not in peer certificate")) {
    return rejected("the certificate of ", server, " is for another name (see --tls-server-name)");
  }
  if (says("wrong version number")) return rejected(server, " does not speak TLS");
  if (!SaysHungUp(message)) return absent("no server answers at ", server);
  if (!options.uses_tls()) return absent(server, " hung up, and may need TLS (see --tls-ca)");
  if (options.tls_cert.empty() || says("handshake")) {
    return absent("the TLS handshake with ", server, " failed, so it may not speak TLS");
  }
  // In TLS 1.3 a client finishes its handshake before the server has judged its certificate.
  return rejected(server, " hung up, and may not trust --tls-cert ", options.tls_cert);
}

std::string Trailer(const grpc::ClientContext& context, std::string_view name) {
  const auto& trailers = context.GetServerTrailingMetadata();
  const auto found = trailers.find({name.data(), name.size()});
  if (found == trailers.end()) return "";
  return {found->second.data(), found->second.size()};
}

// How a proxy or a stopping server ends a call that it cuts off.
bool IsReset(const grpc::Status& status) {
  const grpc::StatusCode code = status.error_code();
  return code == grpc::CANCELLED || code == grpc::INTERNAL || code == grpc::UNKNOWN;
}

}  // namespace

std::string ErrorReason(const absl::Status& error) {
  return std::string(error.GetPayload(kReasonTrailer).value_or(absl::Cord()));
}

absl::Status ErrorWithReason(absl::StatusCode code, std::string_view reason,
                             std::string_view message) {
  absl::Status error(code == absl::StatusCode::kOk ? absl::StatusCode::kUnknown : code,
                     absl::StrCat(message, " (", reason, ")"));
  error.SetPayload(kReasonTrailer, absl::Cord(reason));
  return error;
}

std::string ErrorRequestId(const absl::Status& error) {
  return std::string(error.GetPayload(kRequestIdTrailer).value_or(absl::Cord()));
}

absl::Status WithRequestId(absl::Status error, const absl::Cord& id) {
  if (!id.empty()) error.SetPayload(kRequestIdTrailer, id);
  return error;
}

absl::Cord RequestIdOf(const grpc::ClientContext& context) {
  return absl::Cord(Trailer(context, kRequestIdTrailer));
}

std::string FailureReason(const grpc::ClientContext& context) {
  return Trailer(context, kReasonTrailer);
}

std::chrono::milliseconds RetryAfter(const absl::Status& error) {
  const std::string digits(error.GetPayload(kRetryAfterTrailer).value_or(absl::Cord()));
  uint32_t wait = 0;
  return std::chrono::milliseconds(absl::SimpleAtoi(digits, &wait) ? wait : 0);
}

absl::StatusCode FailureCode(const grpc::Status& status, std::string_view reason) {
  // These refusals can come before a request's end. HAProxy follows them with a reset, and gRPC
  // then keeps the reason but replaces the code and the message.
  if (IsReset(status)) {
    if (reason == "UNAUTHENTICATED") return absl::StatusCode::kUnauthenticated;
    if (reason == "PERMISSION_DENIED") return absl::StatusCode::kPermissionDenied;
    if (reason == "QUEUE_FULL" || reason == "QUOTA_EXCEEDED")
      return absl::StatusCode::kResourceExhausted;
    if (reason == "DRAINING" || reason == "ENGINE_FAILED" || reason == "AUDIT_BLOCKED" ||
        reason == "ISSUER_UNAVAILABLE") {
      return absl::StatusCode::kUnavailable;
    }
  }
  return static_cast<absl::StatusCode>(status.error_code());
}

absl::Status CallError(const grpc::Status& status, const grpc::ClientContext& context,
                       const ConnectionOptions& options) {
  if (status.ok()) return absl::OkStatus();
  const auto code = static_cast<absl::StatusCode>(status.error_code());
  const std::string reason = FailureReason(context);
  if (!reason.empty()) {
    const absl::StatusCode sent = FailureCode(status, reason);
    absl::Status error = ErrorWithReason(
        sent, reason,
        sent == code ? status.error_message() : "the server refused the call through a proxy");
    if (const std::string wait = Trailer(context, kRetryAfterTrailer); !wait.empty()) {
      error.SetPayload(kRetryAfterTrailer, absl::Cord(wait));
    }
    return WithRequestId(std::move(error), RequestIdOf(context));
  }
  if (IsReset(status)) {
    return ErrorWithReason(
        absl::StatusCode::kUnavailable, "CALL_RESET",
        absl::StrCat("a proxy or a stopping server cut off the call to ", options.server, " with ",
                     absl::StatusCodeToString(code), ": ", status.error_message()));
  }
  switch (code) {
    case absl::StatusCode::kUnavailable:
      return WhyUnreachable(status.error_message(), options);
    case absl::StatusCode::kDeadlineExceeded:
      return NoAnswerError(options);
    default:
      return {code, absl::StrCat("the call to ", options.server, " failed with ",
                                 absl::StatusCodeToString(code), ": ", status.error_message())};
  }
}

bool HungUp(const grpc::Status& status, const grpc::ClientContext& context) {
  return status.error_code() == grpc::UNAVAILABLE && FailureReason(context).empty() &&
         absl::StrContains(status.error_message(), "last error") &&
         SaysHungUp(status.error_message());
}

absl::Status NeedsTlsError(const ConnectionOptions& options) {
  return ErrorWithReason(
      absl::StatusCode::kUnavailable, "HANDSHAKE_FAILED",
      absl::StrCat(options.server,
                   " hung up, and may need TLS (see --tls-ca): it answers a TLS handshake"));
}

absl::Status NoAnswerError(const ConnectionOptions& options) {
  return absl::DeadlineExceededError(
      absl::StrCat("no answer from ", options.server, " before the timeout"));
}

}  // namespace stampede
