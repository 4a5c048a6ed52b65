#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace stampede {

// Where a server listens: HOST:PORT, [IPV6]:PORT or unix:PATH.
struct Address {
  // INVALID_ARGUMENT states the forms.
  static absl::StatusOr<Address> Parse(std::string_view text);

  bool is_unix() const { return !unix_path.empty(); }
  // Whether only this machine can connect. Names are not resolved, so only `localhost` counts.
  bool IsLocal() const;
  std::string ToString() const;

  std::string host;  // Without brackets.
  int port = 0;      // 0 lets the kernel pick.
  std::string unix_path;
};

}  // namespace stampede
