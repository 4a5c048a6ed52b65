#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "rsa/key_completion.h"

namespace stampede {

inline constexpr std::string_view kOpenSshBegin = "-----BEGIN OPENSSH PRIVATE KEY-----";

// The RSA key that follows kOpenSshBegin in `text`, laid out as OpenSSH's PROTOCOL.key says.
// INVALID_ARGUMENT gives the cause and the remedy, and quotes nothing.
absl::StatusOr<ListedNumbers> ParseOpenSshKey(std::string_view text);

}  // namespace stampede
