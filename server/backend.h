#pragma once

#include "batching/dispatcher.h"
#include "batching/engine_set.h"
#include "server/audit/audit_log.h"
#include "server/byte_budget.h"
#include "server/flood_watch.h"
#include "server/gate.h"
#include "server/live_keys.h"
#include "server/metrics.h"

namespace stampede {

// What the handlers work with. All of it outlives the services.
struct Backend {
  // Of the queue that takes RSA-2048.
  int max_queue_items() const { return dispatcher.max_queued(engines.HomeOf(SizeClass::kRsa2048)); }

  const Gate& gate;
  const LiveKeys& keys;
  const EngineSet& engines;
  Dispatcher& dispatcher;
  ByteBudget& bytes;  // Also outlives the replies, which gRPC may keep for longer.
  FloodWatch& floods;
  Metrics& metrics;
  AuditLog& audit;
};

}  // namespace stampede
