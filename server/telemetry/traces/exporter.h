#pragma once

#include <memory>
#include <string_view>

#include "server/telemetry/traces/tracer.h"

namespace stampede {

// Sends to the collector that the process's OTEL_ variables name. Null if they name none, or one of
// them is wrong, which is logged: they are often set for all of a cluster, and must not stop a
// start.
std::unique_ptr<Tracer> TracerFromEnvironment(std::string_view replica, Tracer::OnLoss on_loss);

}  // namespace stampede
