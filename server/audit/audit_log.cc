#include "server/audit/audit_log.h"

#include <cstddef>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"

namespace stampede {
namespace {

constexpr size_t kMaxTextBytes = 256;
constexpr size_t kMaxDetailBytes = 1024;

std::string Timestamp(absl::Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", time, absl::UTCTimeZone());
}

// The clock may have been set back.
bool HasPassed(absl::Duration duration, absl::Time start, absl::Time now) {
  return absl::AbsDuration(now - start) >= duration;
}

}  // namespace

class AuditLog::Line {
 public:
  Line(const Options& options, absl::Time time, std::string_view event) {
    Text("time", Timestamp(time)).Text("replica", options.replica);
    Number("seq", 0).Text("audit", event);  // Keeps the number's place.
  }

  Line& Text(const char* name, std::string_view text, size_t max_bytes = kMaxTextBytes) {
    if (text.empty()) return *this;
    fields_[name] = absl::StrCat(text.substr(0, max_bytes), text.size() > max_bytes ? "..." : "");
    return *this;
  }

  Line& Number(const char* name, uint64_t number) {
    fields_[name] = number;
    return *this;
  }

  // Printable ASCII. Invalid UTF-8 becomes U+FFFD.
  std::string Json() const {
    return fields_.dump(/*indent=*/-1, ' ', /*ensure_ascii=*/true,
                        nlohmann::ordered_json::error_handler_t::replace);
  }

 private:
  nlohmann::ordered_json fields_;
};

AuditLog::AuditLog(Sink sink, Options options)
    : options_(std::move(options)), sink_(std::move(sink)), interval_start_(options_.now()) {}

AuditLog::~AuditLog() { Flush(); }

void AuditLog::RecordStart(std::string_view version) {
  Write(Line(options_, options_.now(), "start").Text("release", version));
}

void AuditLog::RecordStop(std::string_view cause) {
  Flush();
  Write(Line(options_, options_.now(), "stop").Text("detail", cause, kMaxDetailBytes));
}

void AuditLog::RecordChange(const AuditChange& change) {
  Line line(options_, options_.now(), "change");
  line.Text("subject", change.subject).Text("action", change.action).Text("key", change.key);
  if (change.version) line.Number("version", *change.version);
  Write(line.Text("kid", change.kid).Text("detail", change.detail, kMaxDetailBytes));
}

void AuditLog::RecordDenial(const AuditDenial& denial) {
  const absl::Time now = options_.now();
  if (!SpendOnDenial(!denial.identity.empty(), now)) return;
  Line line(options_, now, "denial");
  line.Text("reason", denial.reason).Text("method", denial.method).Text("peer", denial.peer);
  line.Text("identity", denial.identity).Text("key", denial.key);
  if (denial.items > 0) line.Number("items", denial.items);
  Write(line.Text("detail", denial.detail));
}

void AuditLog::Tick() {
  const std::lock_guard lock(interval_mutex_);
  const absl::Time now = options_.now();
  if (!blocked() && HasPassed(absl::Seconds(1), suppressed_written_, now)) WriteSuppressed(now);
  // Each interval writes every row, so even a crowded one lasts a while.
  const absl::Duration interval = usage_.Crowded() ? absl::Seconds(2) : kInterval;
  if (HasPassed(interval, interval_start_, now)) return EndInterval(now);
  WriteCounts(usage_.TakeNew(), now);
}

void AuditLog::Flush() {
  const std::lock_guard lock(interval_mutex_);
  const absl::Time now = options_.now();
  WriteSuppressed(now);
  EndInterval(now);
}

bool AuditLog::SpendOnDenial(bool identified, absl::Time now) {
  const std::lock_guard lock(denials_mutex_);
  DenialBudget& budget = budgets_[identified ? 1 : 0];
  if (HasPassed(absl::Seconds(1), budget.renewal, now)) {
    budget = {.renewal = now, .left = options_.denials_per_second};
  }
  if (budget.left == 0 || blocked()) {
    ++suppressed_;
    return false;
  }
  --budget.left;
  return true;
}

void AuditLog::WriteSuppressed(absl::Time now) {
  std::unique_lock lock(denials_mutex_);
  const uint64_t count = std::exchange(suppressed_, 0);
  lock.unlock();
  if (count == 0) return;
  suppressed_written_ = now;
  Write(Line(options_, now, "denials_suppressed").Number("count", count));
}

void AuditLog::WriteCounts(const UsageCounter::Rows& rows, absl::Time now) {
  const std::string since = Timestamp(interval_start_);
  for (const auto& [names, counts] : rows) {
    const auto& [identity, operation, key] = names;
    Line line(options_, now, "usage");
    line.Text("since", since).Text("identity", identity).Text("operation", operation);
    Write(line.Text("key", key).Number("ok", counts.ok).Number("failed", counts.failed));
  }
}

void AuditLog::EndInterval(absl::Time now) {
  WriteCounts(usage_.TakeAll(), now);
  interval_start_ = now;
}

void AuditLog::Write(Line& line) {
  const std::lock_guard lock(sink_mutex_);
  sink_(line.Number("seq", ++lines_).Json());
}

}  // namespace stampede
