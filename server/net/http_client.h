#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/clock.h"
#include "base/tls/tls_files.h"

namespace stampede {

struct Url {
  // INVALID_ARGUMENT unless `text` starts with http:// or https://, and has a host and no user.
  // The message does not quote it.
  static absl::StatusOr<Url> Parse(std::string_view text);

  bool has_tls = false;
  std::string host;  // An IPv6 address keeps its brackets.
  std::string port, target;
};

struct HttpRequest {
  Url url;
  std::vector<std::pair<std::string, std::string>> headers;
  std::optional<std::string> body;  // With one it is a POST, and else a GET.
  std::string authorities;          // In PEM. Empty for the system's.
  std::optional<TlsIdentity> identity;
  Duration timeout = {};
};

// The body, of at most 1 MiB, of a 2xx reply. Blocks until then, the timeout or `stop`. Uses no
// proxy and follows no redirect. UNAVAILABLE gives the cause, and no header or body.
absl::StatusOr<std::string> Fetch(const HttpRequest& request, const std::stop_token& stop = {});

}  // namespace stampede
