#pragma once

#include <map>
#include <span>
#include <string>

#include "otlp.pb.h"
#include "server/telemetry/traces/call_trace.h"

namespace stampede {

namespace otlp = opentelemetry::proto::collector::trace::v1;

// For each call, the spans of docs/monitoring.md.
otlp::Traces SpansOf(std::span<const CallTrace> calls,
                     const std::map<std::string, std::string>& resource);

}  // namespace stampede
