#include "server/audit/audit_log.h"

#include <cstddef>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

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

// As one string of JSON, in printable ASCII. Invalid UTF-8 becomes U+FFFD.
std::string Escaped(std::string_view text, size_t max_bytes) {
  return nlohmann::json(
             absl::StrCat(text.substr(0, max_bytes), text.size() > max_bytes ? "..." : ""))
      .dump(/*indent=*/-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
}

void AddText(std::string& fields, std::string_view name, std::string_view text,
             size_t max_bytes = kMaxTextBytes) {
  if (!text.empty()) absl::StrAppend(&fields, ",\"", name, "\":", Escaped(text, max_bytes));
}

}  // namespace

class AuditLog::Line {
 public:
  Line(absl::Time time, std::string_view event) : time(time) { Text("audit", event); }

  Line& Text(const char* name, std::string_view text, size_t max_bytes = kMaxTextBytes) {
    AddText(fields, name, text, max_bytes);
    return *this;
  }

  Line& Number(const char* name, uint64_t number) {
    absl::StrAppend(&fields, ",\"", name, "\":", number);
    return *this;
  }

  const absl::Time time;
  std::string fields;  // Each after a comma.
};

Receipts::Receipts(const Call& call) {
  AddText(shared_, "audit", "operation");
  AddText(shared_, "request_id", call.request_id);
  AddText(shared_, "identity", call.identity);
  AddText(shared_, "peer", call.peer);
  AddText(shared_, "operation", call.operation);
}

void Receipts::Add(const Item& item) {
  absl::StrAppend(&own_, R"(,"key":")", item.key, "\"");
  if (item.version != 0) {
    absl::StrAppend(&own_, R"(,"version":)", item.version, R"(,"kid":")", item.kid, "\"");
  }
  if (item.hash.empty()) {
    own_ += R"(,"input_sha256":")";
  } else {
    absl::StrAppend(&own_, R"(,"padding":")", item.padding, R"(","hash":")", item.hash,
                    R"(","digest":")");
  }
  absl::StrAppend(&own_, absl::BytesToHexString(AsText(item.digest)), R"(","outcome":")",
                  item.outcome, "\"}\n");
}

AuditLog::AuditLog(Sink sink, Options options)
    : options_(std::move(options)), sink_(std::move(sink)), interval_start_(options_.now()) {}

AuditLog::~AuditLog() { Flush(); }

void AuditLog::RecordStart(std::string_view version) {
  Write(Line(options_.now(), "start").Text("release", version));
}

void AuditLog::RecordStop(std::string_view cause) {
  Flush();
  Write(Line(options_.now(), "stop").Text("detail", cause, kMaxDetailBytes));
}

void AuditLog::RecordChange(const AuditChange& change) {
  Line line(options_.now(), "change");
  line.Text("subject", change.subject).Text("action", change.action);
  line.Text("identity", change.identity).Text("key", change.key);
  if (change.version) line.Number("version", *change.version);
  Write(line.Text("kid", change.kid).Text("detail", change.detail, kMaxDetailBytes));
}

void AuditLog::RecordDenial(const AuditDenial& denial) {
  const absl::Time now = options_.now();
  if (!SpendOnDenial(!denial.identity.empty(), now)) return;
  Line line(now, "denial");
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
  Write(Line(now, "denials_suppressed").Number("count", count));
}

void AuditLog::WriteCounts(const UsageCounter::Rows& rows, absl::Time now) {
  const std::string since = Timestamp(interval_start_);
  for (const auto& [names, counts] : rows) {
    const auto& [identity, operation, key] = names;
    Line line(now, "usage");
    line.Text("since", since).Text("identity", identity).Text("operation", operation);
    Write(line.Text("key", key).Number("ok", counts.ok).Number("failed", counts.failed));
  }
}

void AuditLog::EndInterval(absl::Time now) {
  WriteCounts(usage_.TakeAll(), now);
  interval_start_ = now;
}

void AuditLog::Write(const Line& line) {
  const std::string head = Head(line.time);
  std::string text;
  const std::lock_guard lock(sink_mutex_);
  Chain(head, line.fields, "}", text);
  sink_(text);
}

void AuditLog::Record(const Receipts& receipts, Written done) {
  constexpr size_t kChainBytes = 112;  // What Chain adds.
  const std::string head = Head(options_.now());
  const std::vector<std::string_view> items =
      absl::StrSplit(receipts.own_, '\n', absl::SkipEmpty());
  std::string text;
  text.reserve(receipts.own_.size() +
               items.size() * (head.size() + receipts.shared_.size() + kChainBytes));
  {
    const std::lock_guard lock(sink_mutex_);
    for (const std::string_view own : items) Chain(head, receipts.shared_, own, text);
    sink_(text);
  }
  options_.after_written(std::move(done));
}

std::string AuditLog::Head(absl::Time time) const {
  std::string head = absl::StrCat(R"({"time":")", Timestamp(time), "\"");
  AddText(head, "replica", options_.replica);
  return head;
}

void AuditLog::Chain(std::string_view head, std::string_view fields, std::string_view rest,
                     std::string& out) {
  if (!out.empty()) out += '\n';
  const size_t start = out.size();
  absl::StrAppend(&out, head, R"(,"seq":)", ++lines_);
  if (lines_ > 1)
    absl::StrAppend(&out, R"(,"prev":")", absl::BytesToHexString(AsText(last_hash_)), "\"");
  absl::StrAppend(&out, fields, rest);
  last_hash_ = Sha256(AsBytes(out).subspan(start));
}

}  // namespace stampede
