#pragma once

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "batching/dispatcher.h"
#include "batching/engine_set.h"
#include "batching/observer.h"
#include "keystore/snapshot.h"
#include "server/telemetry/buffered_histogram.h"
#include "server/telemetry/method.h"
#include "server/telemetry/tally.h"
#include "server/telemetry/usage_metrics.h"

namespace stampede {

enum class RefusalCause : uint8_t { kQueueFull, kDraining, kEngineFailed, kAuditBlocked, kQuota };
inline constexpr std::array kRefusalNames = {"queue_full", "draining", "engine_failed",
                                             "audit_blocked", "quota"};

// What reloads.
enum class Source : uint8_t { kKeys, kAccess, kTls };
inline constexpr std::array kSourceNames = {"keys", "access", "tls"};

// Every series but those of usage() exists from the start, so recording looks nothing up, and no
// caller can add one. Thread-safe.
class Metrics : public DispatchObserver {
 public:
  // Only `protocols` may have calls. `usage_names` is UsageMetrics's bound, and 0 leaves those out.
  explicit Metrics(const EngineSet& engines,
                   const std::vector<Protocol>& protocols = {Protocol::kGrpc},
                   size_t usage_names = 0);

  // Null if they are left out.
  UsageMetrics* usage() { return usage_.get(); }

  void RecordCall(Protocol protocol, Method method, absl::StatusCode code, Duration latency);
  void RecordItems(Purpose operation, const Tally& tally);
  void RecordRefusal(RefusalCause cause) { refusals_[static_cast<int>(cause)]->Increment(); }

  // After each look at the key folders.
  void RecordKeys(const Snapshot& keys, int in_error);
  void RecordReloadFailure(Source source) {
    reload_failures_[static_cast<int>(source)]->Increment();
  }
  // `lost_log_lines` are those since the last call.
  void RecordLogs(size_t audit_backlog_bytes, bool audit_blocked, uint64_t lost_log_lines);
  void RecordLostTraces(size_t calls) { lost_traces_->Increment(static_cast<double>(calls)); }
  void RecordFailedHandshake() { failed_handshakes_->Increment(); }
  // The one series that is absent until it is set, as 0 would read as an expired certificate.
  void SetCertificateExpiry(absl::Time expiry);

  void OnBatch(const BatchReport& report) override;
  void OnDropped(int expired, int cancelled) override;
  void OnEngineLost(int engine_index, const absl::Status& cause) override;

  // About every second, from one thread.
  void Tick(const Dispatcher& dispatcher, Time now);
  // In Prometheus's text format.
  std::string Scrape(const Dispatcher& dispatcher, int64_t bytes_in_flight);

 private:
  // Null for the codes that the server never gives.
  using CountersByCode = std::array<prometheus::Counter*, kStatusCodes>;

  struct MethodSeries {
    CountersByCode calls;
    std::optional<BufferedHistogram> latency;
  };
  struct EngineKindSeries {
    std::array<prometheus::Counter*, kDepartures> batches;
    prometheus::Histogram *batch_size, *queue_wait, *run_time;
    prometheus::Gauge *queue_depth, *queue_capacity, *utilization;
    std::deque<std::pair<Time, Duration>> busy_times;  // At the last ticks.
  };

  void AddCallSeries(const std::vector<Protocol>& protocols);
  void AddReloadSeries();
  void AddLogSeries();
  void AddEngineSeries(const EngineSet& engines);

  prometheus::Registry registry_;
  std::array<std::array<CountersByCode, Tally::kNoEngine + 1>, kAllPurposes.size()> operations_;
  std::array<std::array<MethodSeries, kMethodNames.size()>, kProtocolNames.size()> methods_ = {};
  std::vector<EngineKindSeries> kinds_;  // By EngineKind; the GPUs' only if there are some.
  std::vector<prometheus::Gauge*> engine_healthy_;
  std::array<prometheus::Counter*, kRefusalNames.size()> refusals_;
  prometheus::Counter *expired_, *cancelled_, *failed_checks_;
  prometheus::Counter *lost_log_lines_, *lost_traces_, *failed_handshakes_;
  prometheus::Gauge *audit_backlog_, *audit_blocked_;
  prometheus::Gauge* bytes_in_flight_;
  prometheus::Gauge *keys_loaded_, *keys_in_error_, *last_good_reload_, *oldest_primary_age_;
  std::array<prometheus::Counter*, kSourceNames.size()> reload_failures_;
  prometheus::Family<prometheus::Gauge>* certificate_expiry_;
  std::unique_ptr<UsageMetrics> usage_;
};

}  // namespace stampede
