#pragma once

#include <string>
#include <string_view>

#include "base/clock.h"
#include "server/audit/audit_log.h"
#include "server/audit/line_writer.h"
#include "server/telemetry/metrics.h"

namespace stampede {

// The audit log on standard output, from its start line on.
class AuditOutput {
 public:
  // A line may wait `max_delay` for standard output before the backlog counts as full.
  AuditOutput(const std::string& replica, Duration max_delay);

  AuditLog& log() { return log_; }

  // Every AuditLog::kTickInterval. Blocks the log while its backlog is full.
  void Tick(Metrics& metrics);
  // Writes the last line, and waits up to 5 s for it to leave.
  void Stop(std::string_view cause);

 private:
  LineWriter writer_;
  AuditLog log_;
};

}  // namespace stampede
