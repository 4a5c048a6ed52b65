#pragma once

#include <string>

#include "absl/status/status.h"
#include "client/connection_options.h"

namespace stampede {

// docs/agent.md describes these. The last three are empty for none.
struct AgentOptions {
  std::string listen = "unix:/run/stampede-agent/agent.sock";
  std::string group;
  std::string http_listen;
  std::string kubernetes_key;
};

// Serves until SIGTERM or SIGINT, and then finishes what it has taken. An error is a failed start.
absl::Status RunAgent(const ConnectionOptions& connection, const AgentOptions& options);

}  // namespace stampede
