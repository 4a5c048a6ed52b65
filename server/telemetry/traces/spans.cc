#include "server/telemetry/traces/spans.h"

#include <chrono>
#include <cstdint>
#include <string_view>

#include "absl/log/check.h"
#include "absl/random/random.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "proto/version.h"
#include "server/telemetry/label.h"

namespace stampede {
namespace {

void Set(auto& owner, std::string_view name, std::string_view text) {
  if (text.empty()) return;
  otlp::Attribute& attribute = *owner.add_attributes();
  attribute.set_name(AsLabel(name));
  attribute.mutable_value()->set_text(AsLabel(text));
}

void Set(otlp::Span& span, std::string_view name, int64_t number) {
  otlp::Attribute& attribute = *span.add_attributes();
  attribute.set_name(name);
  attribute.mutable_value()->set_number(number);
}

std::string FromHex(std::string_view digits) {
  std::string bytes;
  CHECK(absl::HexStringToBytes(digits, &bytes));
  return bytes;
}

class SpanWriter {
 public:
  explicit SpanWriter(otlp::SpansOfScope& scope) : scope_(scope) {}

  void Write(const CallTrace& call) {
    trace_id_ = FromHex(call.trace_id);
    const CallTimes& times = call.times;
    otlp::Span& whole =
        Add(MethodName(call.method), FromHex(call.parent_id), times.start, times.end);
    whole.set_kind(otlp::Span::SERVER);
    whole.set_trace_state(call.trace_state);
    Set(whole, "stampede.protocol", kProtocolNames[static_cast<size_t>(call.protocol)]);
    Set(whole, "stampede.request_id", call.request_id);
    Set(whole, "stampede.identity", call.identity);
    Set(whole, "stampede.peer", call.peer);
    Set(whole, "stampede.key", call.key);
    if (call.items > 0) Set(whole, "stampede.items", static_cast<int64_t>(call.items));
    Set(whole, "stampede.code", absl::StatusCodeToString(call.code));
    if (call.code != absl::StatusCode::kOk) {
      whole.mutable_status()->set_code(otlp::Span::Status::ERROR);
      whole.mutable_status()->set_message(call.reason);
    }

    if (times.started != Time()) Add("wait", whole.id(), times.read, times.started);
    if (call.batch.size == 0) return;
    otlp::Span& batch = Add("batch", whole.id(), times.started, times.ran);
    Set(batch, "stampede.batch.size", call.batch.size);
    Set(Add("engine", batch.id(), call.batch.start, call.batch.end), "stampede.engine",
        call.batch.engine == EngineKind::kGpu ? "gpu" : "cpu");
  }

 private:
  otlp::Span& Add(std::string_view name, std::string_view parent, Time start, Time end) {
    otlp::Span& span = *scope_.add_spans();
    const uint64_t id = random_() | 1;  // Never zero.
    span.set_id(&id, sizeof id);
    span.set_trace_id(trace_id_);
    span.set_parent_id(parent);
    span.set_name(name);
    span.set_kind(otlp::Span::INTERNAL);
    span.set_start_unix_nanoseconds((start - unix_epoch_) / std::chrono::nanoseconds(1));
    span.set_end_unix_nanoseconds((end - unix_epoch_) / std::chrono::nanoseconds(1));
    return span;
  }

  otlp::SpansOfScope& scope_;
  const Time unix_epoch_ = Clock().Now() - std::chrono::system_clock::now().time_since_epoch();
  absl::InsecureBitGen random_;
  std::string trace_id_;
};

}  // namespace

otlp::Traces SpansOf(std::span<const CallTrace> calls,
                     const std::map<std::string, std::string>& resource) {
  otlp::Traces traces;
  otlp::SpansOfResource& own = *traces.add_resources();
  for (const auto& [name, value] : resource) Set(*own.mutable_resource(), name, value);
  otlp::SpansOfScope& scope = *own.add_scopes();
  scope.mutable_scope()->set_name("stampede");
  scope.mutable_scope()->set_version(kVersion);
  SpanWriter writer(scope);
  for (const CallTrace& call : calls) writer.Write(call);
  return traces;
}

}  // namespace stampede
