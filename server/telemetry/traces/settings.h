#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "server/net/http_client.h"
#include "server/telemetry/traces/tracer.h"

namespace stampede {

struct TraceSettings {
  // A variable's value, or null.
  using Environment = std::function<const char*(const char*)>;

  // From OpenTelemetry's standard variables. Nothing if they ask for no traces. An error names the
  // variable, and not its value, which may be a secret.
  static absl::StatusOr<std::optional<TraceSettings>> Read(const Environment& environment);

  Tracer::Options tracer;
  std::map<std::string, std::string> resource;  // What says who sent the spans.
  bool uses_grpc = false;
  HttpRequest collector = {.timeout = std::chrono::seconds(10)};  // All but the body.
};

}  // namespace stampede
