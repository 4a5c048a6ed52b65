#pragma once

#include <cstddef>
#include <string_view>

// The parts of the wire contract that a .proto file cannot express.
namespace stampede {

inline constexpr int kMaxBatchItems = 4096;
inline constexpr size_t kMaxRequestBytes = size_t{4} << 20;
inline constexpr size_t kMaxReplyBytes = size_t{4} << 20;     // What a default gRPC client accepts.
inline constexpr size_t kMaxMessageBytes = size_t{64} << 10;  // Of a `message` or a `label`.

// The trailer in which a failed call gives its stable reason.
inline constexpr std::string_view kReasonTrailer = "stampede-reason";
// With QUOTA_EXCEEDED and ISSUER_UNAVAILABLE: the milliseconds after which the call could pass.
inline constexpr std::string_view kRetryAfterTrailer = "stampede-retry-after-ms";
// Of every call that the server itself answers.
inline constexpr std::string_view kRequestIdTrailer = "stampede-request-id";

}  // namespace stampede
