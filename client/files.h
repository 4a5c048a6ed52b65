#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

// The command's input and output. Binary-safe. An error names the file and the cause.

namespace stampede {

// As a path, standard input or standard output.
inline constexpr char kStandardStream[] = "-";

// Passes the file to `consume` piece by piece, until it ends or `consume` fails.
absl::Status ReadPieces(const std::string& path,
                        const std::function<absl::Status(std::string_view)>& consume);

// The whole file, unless it is longer than any modulus. `what` names it in that error.
absl::StatusOr<std::string> ReadRsaBlock(const std::string& path, std::string_view what);

enum class Readers { kAnyone, kOwner };

// Creates or replaces the file. With kOwner a regular file has mode 0600 before `content` is in it,
// even if it existed.
absl::Status WriteOutput(const std::string& path, std::string_view content, Readers readers);
absl::Status Print(std::string_view text);

// Others' text as one bounded line that cannot steer a terminal.
std::string Printable(std::string_view text);

}  // namespace stampede
