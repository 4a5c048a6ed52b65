#pragma once

#include <gmock/gmock.h>

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"

namespace stampede {

// Matches a StatusOr that is INVALID_ARGUMENT with `words` in its message.
MATCHER_P(IsRefusedWith, words, "is refused with \"" + std::string(words) + "\"") {
  *result_listener << arg.status();
  return absl::IsInvalidArgument(arg.status()) && absl::StrContains(arg.status().message(), words);
}

}  // namespace stampede
