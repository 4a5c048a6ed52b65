#pragma once

#include <cstddef>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/clock.h"
#include "base/secret_bytes.h"

namespace stampede {

// Runs a program from PATH, with no shell, on `input`, and gives what it prints. Past either limit,
// or on `stop`, it is killed, with whatever it has started. An error completes "the program ...",
// and quotes only the last line of its standard error.
absl::StatusOr<SecretBytes> RunFilter(std::vector<std::string> words, ByteView input,
                                      Duration time_limit, size_t max_output_bytes,
                                      const std::stop_token& stop = {});

}  // namespace stampede
