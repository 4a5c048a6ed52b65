#include "server/telemetry/metrics.h"

#include <prometheus/text_serializer.h>

#include <algorithm>
#include <chrono>
#include <ranges>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "proto/version.h"
#include "server/telemetry/process_metrics.h"

namespace stampede {
namespace {

using ::prometheus::BuildCounter;
using ::prometheus::BuildGauge;
using ::prometheus::BuildHistogram;
using Buckets = ::prometheus::Histogram::BucketBoundaries;

// Indexed like a Tally, and by Departure.
constexpr std::array kEngineLabels = {"cpu", "gpu", "none"};
constexpr std::array<const char*, kDepartures> kDepartureLabels = {"full", "delay", "immediate"};

constexpr size_t kTicksOfUtilization = 10;

constexpr std::array kCodesInUse = {
    absl::StatusCode::kOk,
    absl::StatusCode::kCancelled,
    absl::StatusCode::kInvalidArgument,
    absl::StatusCode::kDeadlineExceeded,
    absl::StatusCode::kNotFound,
    absl::StatusCode::kPermissionDenied,
    absl::StatusCode::kResourceExhausted,
    absl::StatusCode::kFailedPrecondition,
    absl::StatusCode::kUnavailable,
    absl::StatusCode::kUnauthenticated,
};

Buckets SecondsBuckets() {
  return {0.0001, 0.00025, 0.0005, 0.001, 0.0015, 0.0025, 0.004, 0.006, 0.01,
          0.015,  0.025,   0.05,   0.1,   0.25,   0.5,    1,     2.5,   10};
}

Buckets SizeBuckets() {
  Buckets buckets;
  for (int size = 1; size <= 16384; size *= 2) buckets.push_back(size);
  return buckets;
}

double Seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

template <class Builder>
auto& Family(prometheus::Registry& registry, Builder builder, const char* name, const char* help) {
  return builder.Name(absl::StrCat("stampede_", name)).Help(help).Register(registry);
}

auto AddByCode(prometheus::Family<prometheus::Counter>& family, prometheus::Labels labels) {
  std::array<prometheus::Counter*, kStatusCodes> counters = {};
  for (const absl::StatusCode code : kCodesInUse) {
    labels["code"] = absl::StatusCodeToString(code);
    counters[static_cast<int>(code)] = &family.Add(labels);
  }
  return counters;
}

void Increment(prometheus::Counter* counter, int count) {
  CHECK(counter != nullptr) << "a code is missing from kCodesInUse";
  counter->Increment(count);
}

}  // namespace

Metrics::Metrics(const EngineSet& engines, const std::vector<Protocol>& protocols,
                 size_t usage_names) {
  if (usage_names > 0) usage_ = std::make_unique<UsageMetrics>(registry_, usage_names);
  AddCallSeries(protocols);
  AddEngineSeries(engines);
  AddReloadSeries();
  AddLogSeries();
  Family(registry_, BuildGauge(), "build_info", "Always 1; the label gives the release.")
      .Add({{"version", std::string(kVersion)}})
      .Set(1);
}

void Metrics::AddCallSeries(const std::vector<Protocol>& protocols) {
  auto& operations = Family(registry_, BuildCounter(), "operations_total", "Items answered.");
  for (const Purpose purpose : kAllPurposes) {
    for (size_t engine = 0; engine < kEngineLabels.size(); ++engine) {
      operations_[static_cast<int>(purpose)][engine] = AddByCode(
          operations, {{"operation", PurposeName(purpose)}, {"engine", kEngineLabels[engine]}});
    }
  }
  auto& calls = Family(registry_, BuildCounter(), "requests_total", "Calls answered.");
  auto& latency = Family(registry_, BuildHistogram(), "request_duration_seconds",
                         "Time from a call's headers until its reply is ready.");
  for (const Protocol protocol : protocols) {
    const auto index = static_cast<size_t>(protocol);
    for (size_t method = 0; method < kMethodNames.size(); ++method) {
      const prometheus::Labels labels = {{"method", kMethodNames[method]},
                                         {"protocol", kProtocolNames[index]}};
      MethodSeries& series = methods_[index][method];
      series.calls = AddByCode(calls, labels);
      series.latency.emplace(latency.Add(labels, SecondsBuckets()), SecondsBuckets());
    }
  }
  auto& refused =
      Family(registry_, BuildCounter(), "refused_requests_total",
             "Calls that were refused for want of room, an engine, an audit log or quota.");
  for (size_t cause = 0; cause < kRefusalNames.size(); ++cause) {
    refusals_[cause] = &refused.Add({{"reason", kRefusalNames[cause]}});
  }
  bytes_in_flight_ = &Family(registry_, BuildGauge(), "in_flight_bytes",
                             "Requests and replies of the calls whose replies have not been sent.")
                          .Add({});
  auto& dropped = Family(registry_, BuildCounter(), "dropped_items_total",
                         "Queued items that never ran, as their caller had left.");
  expired_ = &dropped.Add({{"reason", "expired"}});
  cancelled_ = &dropped.Add({{"reason", "cancelled"}});
  failed_handshakes_ = &Family(registry_, BuildCounter(), "tls_handshakes_failed_total",
                               "TLS handshakes that a peer began and that failed.")
                            .Add({});
}

void Metrics::AddEngineSeries(const EngineSet& engines) {
  failed_checks_ = &Family(registry_, BuildCounter(), "fault_checks_failed_total",
                           "Results that failed their check and were withheld.")
                        .Add({});
  auto& healthy = Family(registry_, BuildGauge(), "engine_healthy", "1 until the engine is lost.");
  for (int index = 0; index < engines.size(); ++index) {
    const EngineInfo& info = engines[index].info();
    engine_healthy_.push_back(&healthy.Add({{"engine", info.kind},
                                            {"index", absl::StrCat(index)},
                                            {"device", info.device},
                                            {"arithmetic", info.arithmetic}}));
    engine_healthy_.back()->Set(1);
  }

  auto& batches =
      Family(registry_, BuildCounter(), "batches_total", "Batches run, by why they left.");
  auto& size = Family(registry_, BuildHistogram(), "batch_size", "Items in a batch.");
  auto& wait = Family(registry_, BuildHistogram(), "queue_wait_seconds",
                      "Time that a batch's oldest item spent in the queue.");
  auto& run = Family(registry_, BuildHistogram(), "engine_duration_seconds",
                     "Time that an engine took over a batch.");
  auto& depth = Family(registry_, BuildGauge(), "queue_depth", "Work waiting, in RSA-2048 items.");
  auto& capacity =
      Family(registry_, BuildGauge(), "queue_capacity", "The depth at which the queue is full.");
  auto& utilization = Family(registry_, BuildGauge(), "engine_utilization",
                             "The part of the engines that was in use over the last 10 s.");
  kinds_.resize(engines.size() > 1 ? 2 : 1);
  for (size_t kind = 0; kind < kinds_.size(); ++kind) {
    const prometheus::Labels labels = {{"engine", kEngineLabels[kind]}};
    kinds_[kind] = {.batches = {},
                    .batch_size = &size.Add(labels, SizeBuckets()),
                    .queue_wait = &wait.Add(labels, SecondsBuckets()),
                    .run_time = &run.Add(labels, SecondsBuckets()),
                    .queue_depth = &depth.Add(labels),
                    .queue_capacity = &capacity.Add(labels),
                    .utilization = &utilization.Add(labels)};
    for (int departure = 0; departure < kDepartures; ++departure) {
      kinds_[kind].batches[departure] =
          &batches.Add({{"engine", kEngineLabels[kind]}, {"reason", kDepartureLabels[departure]}});
    }
  }
}

void Metrics::AddReloadSeries() {
  keys_loaded_ = &Family(registry_, BuildGauge(), "keys_loaded", "Keys being served.").Add({});
  keys_in_error_ =
      &Family(registry_, BuildGauge(), "keys_in_error", "Keys whose files are refused at present.")
           .Add({});
  last_good_reload_ = &Family(registry_, BuildGauge(), "last_successful_reload_timestamp_seconds",
                              "When the key folders were last read with no key in error.")
                           .Add({});
  oldest_primary_age_ = &Family(registry_, BuildGauge(), "oldest_primary_age_seconds",
                                "The greatest age of any key's primary version.")
                             .Add({});
  auto& failures = Family(registry_, BuildCounter(), "reload_failures_total",
                          "Faults that reloads have found in files.");
  for (size_t source = 0; source < kSourceNames.size(); ++source) {
    reload_failures_[source] = &failures.Add({{"source", kSourceNames[source]}});
  }
  certificate_expiry_ = &Family(registry_, BuildGauge(), "tls_certificate_expiry_timestamp_seconds",
                                "When the certificate in use expires.");
}

void Metrics::AddLogSeries() {
  audit_backlog_ = &Family(registry_, BuildGauge(), "audit_backlog_bytes",
                           "Lines of the audit log that standard output has yet to take.")
                        .Add({});
  audit_blocked_ = &Family(registry_, BuildGauge(), "audit_blocked",
                           "1 while that backlog is full, and private operations are refused.")
                        .Add({});
  lost_traces_ = &Family(registry_, BuildCounter(), "traces_lost_total",
                         "Sampled calls whose spans did not reach the collector.")
                      .Add({});
  lost_log_lines_ = &Family(registry_, BuildCounter(), "log_lines_lost_total",
                            "Lines of the ordinary log that standard error did not take.")
                         .Add({});
}

void Metrics::RecordLogs(size_t audit_backlog_bytes, bool audit_blocked, uint64_t lost_log_lines) {
  audit_backlog_->Set(static_cast<double>(audit_backlog_bytes));
  audit_blocked_->Set(audit_blocked ? 1 : 0);
  lost_log_lines_->Increment(static_cast<double>(lost_log_lines));
}

void Metrics::RecordKeys(const Snapshot& keys, int in_error) {
  const absl::Time now = absl::Now();
  absl::Time oldest = now;
  for (const StoredKey& key : keys.keys()) {
    const StoredVersion* primary = key.FindVersion(key.primary);
    if (primary != nullptr && primary->runs_on_engines())
      oldest = std::min(oldest, primary->created);
  }
  oldest_primary_age_->Set(static_cast<double>(absl::ToInt64Seconds(now - oldest)));
  keys_loaded_->Set(static_cast<double>(keys.keys().size()));
  keys_in_error_->Set(in_error);
  if (in_error == 0) last_good_reload_->SetToCurrentTime();
}

void Metrics::SetCertificateExpiry(absl::Time expiry) {
  certificate_expiry_->Add({}).Set(absl::ToUnixSeconds(expiry));
}

void Metrics::RecordCall(Protocol protocol, Method method, absl::StatusCode code,
                         Duration latency) {
  MethodSeries& series = methods_[static_cast<int>(protocol)][static_cast<int>(method)];
  Increment(series.calls[static_cast<int>(code)], 1);
  series.latency->Observe(Seconds(latency));
}

void Metrics::RecordItems(Purpose operation, const Tally& tally) {
  for (size_t engine = 0; engine < tally.items.size(); ++engine) {
    for (int code = 0; code < kStatusCodes; ++code) {
      if (const int count = tally.items[engine][code]; count > 0) {
        Increment(operations_[static_cast<int>(operation)][engine][code], count);
      }
    }
  }
}

void Metrics::OnBatch(const BatchReport& report) {
  const EngineKindSeries& series = kinds_[static_cast<int>(report.engine)];
  series.batches[static_cast<int>(report.departure)]->Increment();
  series.batch_size->Observe(report.size);
  series.queue_wait->Observe(Seconds(report.waited));
  series.run_time->Observe(Seconds(report.ran));
  failed_checks_->Increment(report.failed_checks);
}

void Metrics::OnDropped(int expired, int cancelled) {
  expired_->Increment(expired);
  cancelled_->Increment(cancelled);
}

void Metrics::OnEngineLost(int engine_index, const absl::Status& /*cause*/) {
  engine_healthy_[engine_index]->Set(0);
}

void Metrics::Tick(const Dispatcher& dispatcher, Time now) {
  if (usage_ != nullptr) usage_->Flush();
  for (size_t kind = 0; kind < kinds_.size(); ++kind) {
    auto& times = kinds_[kind].busy_times;
    times.emplace_back(now, dispatcher.BusyTimeOf(static_cast<EngineKind>(kind)));
    if (times.size() > kTicksOfUtilization + 1) times.pop_front();
    const auto [then, busy_then] = times.front();
    if (now == then) continue;
    kinds_[kind].utilization->Set(
        std::min(1.0, Seconds(times.back().second - busy_then) / Seconds(now - then)));
  }
}

std::string Metrics::Scrape(const Dispatcher& dispatcher, int64_t bytes_in_flight) {
  bytes_in_flight_->Set(static_cast<double>(bytes_in_flight));
  for (size_t kind = 0; kind < kinds_.size(); ++kind) {
    kinds_[kind].queue_depth->Set(dispatcher.load(static_cast<EngineKind>(kind)));
    kinds_[kind].queue_capacity->Set(dispatcher.capacity(static_cast<EngineKind>(kind)));
  }
  for (MethodSeries& series : methods_ | std::views::join) {
    if (series.latency) series.latency->Flush();
  }
  if (usage_ != nullptr) usage_->Flush();
  return prometheus::TextSerializer().Serialize(registry_.Collect()) + ScrapeProcess();
}

}  // namespace stampede
