#include "server/app/log.h"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <iostream>
#include <string>

#include "absl/log/globals.h"
#include "absl/log/log_entry.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "server/audit/line_writer.h"

namespace stampede {
namespace {

using Level = absl::LogSeverityAtLeast;

// gRPC would apply its variable to the whole process, so it is left only those values that silence
// nothing. Its INFO lines are off by default, since any stranger can cause one.
Level TakeGrpcVerbosity() {
  const char* variable = std::getenv("GRPC_VERBOSITY");
  const std::string verbosity = absl::AsciiStrToUpper(variable == nullptr ? "" : variable);
  if (verbosity == "DEBUG" || verbosity == "INFO") return Level::kInfo;
  unsetenv("GRPC_VERBOSITY");
  if (verbosity == "NONE") return Level::kFatal;
  if (verbosity == "ERROR") return Level::kError;
  return std::getenv("GRPC_TRACE") == nullptr ? Level::kWarning : Level::kInfo;
}

bool IsGrpcs(const absl::LogEntry& entry) {
  return absl::StrContains(entry.source_filename(), "src/core/") ||
         absl::StrContains(entry.source_filename(), "src/cpp/");
}

struct DetachedLog final : absl::LogSink {
  void Send(const absl::LogEntry& entry) override {
    if (entry.log_severity() < grpc_level && IsGrpcs(entry)) return;
    if (writer.backlog().full && entry.log_severity() != absl::LogSeverity::kFatal) {
      ++lost_lines;
      return;
    }
    // A fatal entry comes twice, the second time with its stack.
    writer.Write(entry.stacktrace().empty() ? entry.text_message_with_prefix()
                                            : absl::StripSuffix(entry.stacktrace(), "\n"));
  }
  void Flush() override { writer.Flush(); }

  const Level grpc_level = TakeGrpcVerbosity();
  LineWriter writer{STDERR_FILENO, {.max_bytes = size_t{4} << 20}};
  std::atomic<uint64_t> lost_lines = 0;
};

DetachedLog* detached = nullptr;  // Never freed, since gRPC's threads outlive main.

}  // namespace

void DetachLog() {
  detached = new DetachedLog;
  absl::AddLogSink(detached);
  absl::SetStderrThreshold(Level::kInfinity);
}

uint64_t TakeLostLogLines() { return detached == nullptr ? 0 : detached->lost_lines.exchange(0); }

void FinishLog(std::string_view last_words) {
  if (detached == nullptr) {
    if (!last_words.empty()) std::cerr << last_words << '\n';
    return;
  }
  if (!last_words.empty()) detached->writer.Write(last_words);
  detached->Flush();
}

}  // namespace stampede
