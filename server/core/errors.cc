#include "server/core/errors.h"

#include "absl/strings/cord.h"

namespace stampede {
namespace {

constexpr std::string_view kReasonPayload = "stampede/reason";

}  // namespace

absl::Status MakeError(Reason reason, std::string_view message) {
  absl::Status error(reason.code, message);
  error.SetPayload(kReasonPayload, absl::Cord(reason.name));
  return error;
}

std::string ReasonOf(const absl::Status& error) {
  return std::string(error.GetPayload(kReasonPayload).value_or(absl::Cord()));
}

}  // namespace stampede
