#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

// How the files of a key folder are named.

namespace stampede {

inline constexpr size_t kMaxKeyNameSize = 128;

// A name is 1 to 128 letters, digits, '_', '-' and '.'. It cannot start with a dot or end like a
// version (".v2"), since its files would be misread. INVALID_ARGUMENT states the rule.
absl::Status CheckKeyName(std::string_view name);

// A version as file names and policies write it: from 1 to 2^32 - 1, with no sign or leading zero.
std::optional<uint32_t> ParseVersion(std::string_view digits);

enum class FileKind : uint8_t {
  kKey,
  kPolicy,
  kCertificates,
  kVersionedPolicy,  // Such as NAME.v2.yaml, which is a fault of that key.
  kHidden,           // Starts with a dot, or is a wrapped passphrase.
  kUnknown,          // Has some other ending.
};

struct ParsedFileName {
  FileKind kind = FileKind::kUnknown;
  std::string key_name;  // Of a key, a policy or certificates.
  uint32_t version = 0;  // Of a key.

  bool operator==(const ParsedFileName&) const = default;
};

// `file_name` has no folder. INVALID_ARGUMENT if it has a key's or a policy's ending but a bad name
// or version; the message does not repeat `file_name`.
absl::StatusOr<ParsedFileName> ParseFileName(std::string_view file_name);

// "NAME.pem" for version 1, then "NAME.v2.pem" and so on.
std::string KeyFileName(std::string_view key_name, uint32_t version);
// "NAME.yaml".
std::string PolicyFileName(std::string_view key_name);

}  // namespace stampede
