#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/quoted.h"

namespace stampede {

// Why an item or a call failed. Callers' programs match on `name`, so it never changes.
struct Reason {
  absl::StatusCode code;
  std::string_view name;
};

namespace reason {

using enum absl::StatusCode;

inline constexpr Reason kMalformedRequest = {kInvalidArgument, "MALFORMED_REQUEST"};
inline constexpr Reason kEmptyBatch = {kInvalidArgument, "EMPTY_BATCH"};
inline constexpr Reason kBatchTooLarge = {kInvalidArgument, "BATCH_TOO_LARGE"};
inline constexpr Reason kReplyTooLarge = {kInvalidArgument, "REPLY_TOO_LARGE"};
inline constexpr Reason kInvalidKeyName = {kInvalidArgument, "INVALID_KEY_NAME"};
inline constexpr Reason kInvalidPadding = {kInvalidArgument, "INVALID_PADDING"};
inline constexpr Reason kInvalidHash = {kInvalidArgument, "INVALID_HASH"};
inline constexpr Reason kFieldNotApplicable = {kInvalidArgument, "FIELD_NOT_APPLICABLE"};
inline constexpr Reason kInputRequired = {kInvalidArgument, "INPUT_REQUIRED"};
inline constexpr Reason kInvalidDigest = {kInvalidArgument, "INVALID_DIGEST"};
inline constexpr Reason kMessageTooLong = {kInvalidArgument, "MESSAGE_TOO_LONG"};
inline constexpr Reason kSaltTooLong = {kInvalidArgument, "SALT_TOO_LONG"};
inline constexpr Reason kLabelTooLong = {kInvalidArgument, "LABEL_TOO_LONG"};
inline constexpr Reason kInvalidCiphertext = {kInvalidArgument, "INVALID_CIPHERTEXT"};
inline constexpr Reason kInvalidBlindedMessage = {kInvalidArgument, "INVALID_BLINDED_MESSAGE"};
inline constexpr Reason kDecryptionFailed = {kInvalidArgument, "DECRYPTION_FAILED"};
inline constexpr Reason kInvalidSignature = {kInvalidArgument, "INVALID_SIGNATURE"};
inline constexpr Reason kInvalidPageToken = {kInvalidArgument, "INVALID_PAGE_TOKEN"};

inline constexpr Reason kNoIdentity = {kUnauthenticated, "UNAUTHENTICATED"};
inline constexpr Reason kDenied = {kPermissionDenied, "PERMISSION_DENIED"};

inline constexpr Reason kKeyNotFound = {kNotFound, "KEY_NOT_FOUND"};
inline constexpr Reason kVersionNotFound = {kNotFound, "VERSION_NOT_FOUND"};

inline constexpr Reason kWrongPurpose = {kFailedPrecondition, "WRONG_PURPOSE"};
inline constexpr Reason kVersionRequired = {kFailedPrecondition, "VERSION_REQUIRED"};
inline constexpr Reason kVersionDisabled = {kFailedPrecondition, "VERSION_DISABLED"};
inline constexpr Reason kKidMismatch = {kFailedPrecondition, "KID_MISMATCH"};
inline constexpr Reason kPaddingNotAllowed = {kFailedPrecondition, "PADDING_NOT_ALLOWED"};
inline constexpr Reason kHashNotAllowed = {kFailedPrecondition, "HASH_NOT_ALLOWED"};
inline constexpr Reason kPssRestricted = {kFailedPrecondition, "PSS_RESTRICTED"};

inline constexpr Reason kQueueFull = {kResourceExhausted, "QUEUE_FULL"};
inline constexpr Reason kQuotaExceeded = {kResourceExhausted, "QUOTA_EXCEEDED"};

inline constexpr Reason kDraining = {kUnavailable, "DRAINING"};
inline constexpr Reason kEngineFailed = {kUnavailable, "ENGINE_FAILED"};
inline constexpr Reason kAuditBlocked = {kUnavailable, "AUDIT_BLOCKED"};
inline constexpr Reason kIssuerUnavailable = {kUnavailable, "ISSUER_UNAVAILABLE"};
inline constexpr Reason kCheckFailed = {kUnavailable, "CHECK_FAILED"};

inline constexpr Reason kExpired = {kDeadlineExceeded, "EXPIRED"};
inline constexpr Reason kCallerLeft = {kCancelled, "CANCELLED"};

}  // namespace reason

absl::Status MakeError(Reason reason, std::string_view message);

// An error for a caller. The message names the field and the limit, and holds nothing secret.
template <class... Parts>
[[gnu::cold]] absl::Status Error(Reason reason, const Parts&... message) {
  return MakeError(reason, absl::StrCat(message...));
}

// The reason's name, of a status made here.
std::string ReasonOf(const absl::Status& error);

absl::Status WithRetryAfter(absl::Status error, std::chrono::milliseconds wait);
std::optional<std::chrono::milliseconds> RetryAfterOf(const absl::Status& error);

}  // namespace stampede
