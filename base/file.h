#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/secret_bytes.h"

namespace stampede {

inline constexpr size_t kMaxFileSize = size_t{1} << 20;
inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";  // In UTF-8.

// Follows symbolic links. Refuses, without waiting, anything but a regular file of at most
// `max_size` bytes, a whole number of mebibytes. The message does not name the file.
absl::StatusOr<SecretBytes> ReadSmallFile(const std::filesystem::path& file,
                                          size_t max_size = kMaxFileSize);

// `file` as it may stand in a message or a log: on one line, with control characters escaped.
std::string Printable(const std::filesystem::path& file);

// INVALID_ARGUMENT, as "FILE: CAUSE".
absl::Status FileFault(const std::filesystem::path& file, std::string_view cause);

}  // namespace stampede
