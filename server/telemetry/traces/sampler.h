#pragma once

#include <memory>
#include <string_view>

#include "server/telemetry/traces/call_trace.h"

namespace stampede {

// A call's `traceparent` and `tracestate` (W3C Trace Context). Either may be empty or malformed.
struct TraceHeaders {
  std::string_view parent, state;
};

struct Sampler {
  // The call's place in its trace, or null, without allocating, if it is not sampled. A call with
  // no valid parent starts a trace, whose ID is `request_id` less its dashes.
  std::unique_ptr<CallTrace> Sample(TraceHeaders headers, std::string_view request_id) const;

  bool follows_parent = true;
  double ratio = 1;  // Of the traces that no parent decides.
};

}  // namespace stampede
