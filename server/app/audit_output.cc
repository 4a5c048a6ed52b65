#include "server/app/audit_output.h"

#include <unistd.h>

#include <chrono>
#include <functional>

#include "absl/log/log.h"
#include "proto/version.h"
#include "server/app/log.h"

namespace stampede {
namespace {

// Within the time that a shutdown leaves after its drain.
constexpr std::chrono::seconds kReceiptPatience(2);

}  // namespace

AuditOutput::AuditOutput(const std::string& replica, Duration max_delay)
    : writer_(STDOUT_FILENO, {.max_delay = max_delay, .flush_timeout = std::chrono::seconds(5)}),
      log_([this](std::string_view line) { writer_.Write(line); },
           {.replica = replica,
            .after_written = std::bind_front(&LineWriter::AfterWritten, &writer_)}) {
  log_.RecordStart(kVersion);
}

void AuditOutput::Tick(Metrics& metrics) {
  const auto [bytes, full] = writer_.backlog();
  LOG_IF(ERROR, full && !log_.blocked())
      << "Standard output is not taking the audit log; refusing private operations until it does";
  LOG_IF(INFO, !full && log_.blocked()) << "Standard output has taken the audit log's backlog";
  log_.SetBlocked(full);
  writer_.GiveUpAfter(kReceiptPatience);
  metrics.RecordLogs(bytes, full, TakeLostLogLines());
  log_.Tick();
}

void AuditOutput::Stop(std::string_view cause) {
  log_.RecordStop(cause);
  if (writer_.Flush()) return;
  LOG(ERROR) << "Standard output did not take the audit log's last " << writer_.backlog().bytes
             << " bytes";
}

}  // namespace stampede
