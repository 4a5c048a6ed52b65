#pragma once

#include <unistd.h>

#include <cerrno>
#include <string_view>

namespace stampede {

// Returns false with errno set.
inline bool WriteAll(int file, std::string_view content) {
  while (!content.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(file, content.data(), content.size()));
    if (written < 0) return false;
    content.remove_prefix(written);
  }
  return true;
}

}  // namespace stampede
