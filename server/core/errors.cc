#include "server/core/errors.h"

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"

namespace stampede {
namespace {

constexpr std::string_view kReasonPayload = "stampede/reason", kRetryPayload = "stampede/retry";

}  // namespace

absl::Status MakeError(Reason reason, std::string_view message) {
  absl::Status error(reason.code, message);
  error.SetPayload(kReasonPayload, absl::Cord(reason.name));
  return error;
}

std::string ReasonOf(const absl::Status& error) {
  return std::string(error.GetPayload(kReasonPayload).value_or(absl::Cord()));
}

absl::Status WithRetryAfter(absl::Status error, std::chrono::milliseconds wait) {
  error.SetPayload(kRetryPayload, absl::Cord(absl::StrCat(wait.count())));
  return error;
}

std::optional<std::chrono::milliseconds> RetryAfterOf(const absl::Status& error) {
  const std::string digits(error.GetPayload(kRetryPayload).value_or(absl::Cord()));
  int64_t wait = 0;
  return absl::SimpleAtoi(digits, &wait) ? std::optional(std::chrono::milliseconds(wait))
                                         : std::nullopt;
}

}  // namespace stampede
