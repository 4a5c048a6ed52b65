#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "batching/dispatcher.h"
#include "batching/engine_set.h"
#include "server/app/configuration.h"
#include "server/frontends/grpc/grpc_server.h"
#include "server/net/address.h"

namespace stampede {

struct ServeOptions {
  ConfigurationFiles files;
  GrpcOptions grpc;
  Address http_address;
  std::optional<Address> vault_address;
  std::string vault_mount = "transit";
  DispatchOptions dispatch;
  // How long to go on serving after reporting not ready, for load balancers to notice.
  Duration drain_delay = {};
  // Without access rules, lets any user call over TCP, and not only the server's own and root.
  bool insecure = false;
  size_t usage_metrics = 0;  // How many keys, and how many identities, get series of their own.
  std::string replica;       // The server's name in the audit log.
  // How long a line of that log may wait for standard output before its backlog counts as full.
  Duration max_audit_delay = std::chrono::minutes(1);
};

// The server's life: loads the files, opens the ports, and serves and reloads until SIGTERM or
// SIGINT, after which it finishes what it accepted and returns OK. An error is a failed start.
// The process then exits promptly: SIGALRM ends it 25 s after the drain delay. If an engine is
// lost, this answers every call and then ends the process itself.
absl::Status Serve(const ServeOptions& options, const EngineSet& engines);

// Loads the files as Serve would, and opens no port.
absl::Status Check(const ConfigurationFiles& files, const EngineSet& engines);

}  // namespace stampede
