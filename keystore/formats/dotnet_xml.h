#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "rsa/key_completion.h"

namespace stampede {

// The key that .NET's RSA.ToXmlString(true) writes, or a serialized RSAParameters. INVALID_ARGUMENT
// gives the cause and the remedy, and quotes nothing.
absl::StatusOr<ListedNumbers> ParseDotNetXml(std::string_view text);

}  // namespace stampede
