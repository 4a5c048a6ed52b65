#include "server/app/serve.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <functional>
#include <iostream>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "base/ticker.h"
#include "server/app/advice.h"
#include "server/app/audit_output.h"
#include "server/app/log.h"
#include "server/app/process.h"
#include "server/audit/audit_log.h"
#include "server/core/gate.h"
#include "server/core/signer.h"
#include "server/frontends/grpc/signer_service.h"
#include "server/frontends/ops/http_server.h"
#include "server/frontends/ops/jwks.h"
#include "server/frontends/vault/http_port.h"
#include "server/frontends/vault/routes.h"
#include "server/net/connections.h"
#include "server/telemetry/handshake_failures.h"
#include "server/telemetry/metrics.h"
#include "server/telemetry/traces/exporter.h"

namespace stampede {
namespace {

// Together within the 30 s that Kubernetes allows by default.
constexpr std::chrono::seconds kDrainTimeout(15);
// A stalled GPU gives its other batches up within 20 s of the first.
constexpr std::chrono::seconds kLostDrainTimeout(21);
constexpr std::chrono::seconds kReplyGrace(2);
constexpr std::chrono::seconds kShutdownTimeout(25);

// A change to a key applies at the second look that sees it.
constexpr std::chrono::seconds kPollInterval(1);

// Stops the server when an engine is lost.
class Supervisor final : public Metrics {
 public:
  using Metrics::Metrics;

  void OnEngineLost(int engine_index, const absl::Status& cause) override {
    Metrics::OnEngineLost(engine_index, cause);
    if (healthy_.exchange(false)) lost_.Notify();
    RequestStop();
  }
  // Loading, trying and wiping keys go round the dispatcher, and may be the first to meet a fault.
  void LookForLostEngines(const EngineSet& engines) {
    for (int index = 0; index < engines.size() && healthy(); ++index) {
      if (!engines[index].lost()) continue;
      LOG(ERROR) << "Lost the engine on " << engines[index].info().device;
      OnEngineLost(index, absl::UnavailableError("the device has failed"));
    }
  }
  bool healthy() const { return healthy_; }
  void SleepWhileHealthy(Duration duration) {
    lost_.WaitForNotificationWithTimeout(absl::FromChrono(duration));
  }

 private:
  std::atomic<bool> healthy_ = true;
  absl::Notification lost_;
};

absl::StatusOr<Jwks> CurrentJwks(const LiveKeys& live, std::string_view name) {
  const std::shared_ptr<const KeySet> keys = live.current();
  if (keys == nullptr) return absl::UnavailableError("not ready");
  return JwksOf(keys->snapshot(), name);
}

// A Unix socket's permissions say who may call.
std::optional<uid_t> OnlyUser(const ServeOptions& options, const Address& address) {
  if (options.insecure || address.is_unix()) return std::nullopt;
  return geteuid();
}

absl::Status ServeUntilStopped(const ServeOptions& options, const EngineSet& engines,
                               AuditOutput& output) {
  const Clock clock;
  std::vector protocols = {Protocol::kGrpc};
  if (options.vault_address) protocols.push_back(Protocol::kVault);
  Supervisor supervisor(engines, protocols, options.usage_metrics);
  const std::unique_ptr<Tracer> tracer = TracerFromEnvironment(
      options.replica, std::bind_front(&Metrics::RecordLostTraces, &supervisor));
  AuditLog& audit = output.log();
  Configuration configuration(options.files, engines, supervisor, audit);
  Dispatcher dispatcher(engines, options.dispatch, supervisor, clock);
  Permits permits(dispatcher), public_permits(dispatcher, kPublicLimits);
  Quotas quotas;
  BackgroundPool background(std::max(1, options.grpc.threads / 2));

  // Probes are answered while the keys load.
  std::atomic<bool> serving = false;
  const auto ready = [&] { return serving && supervisor.healthy() && !audit.blocked(); };
  const auto http = HttpServer::Start(
      options.http_address,
      {.metrics =
           [&] {
             return supervisor.Scrape(dispatcher,
                                      permits.bytes_in_flight() + public_permits.bytes_in_flight());
           },
       .healthy = [&] { return supervisor.healthy(); },
       .ready = ready,
       .jwks = [&](std::string_view name) { return CurrentJwks(configuration.keys(), name); }});
  if (!http.ok()) return http.status();
  if (absl::Status status = configuration.Load(); !status.ok()) return status;
  configuration.FollowIssuers();

  // Until here there is nothing to finish, and these signals simply end the process.
  CatchStopSignals();
  std::optional<HandshakeWatch> handshakes;
  std::unique_ptr<PortTls> tls;
  if (configuration.tls() != nullptr) {
    tls = std::make_unique<PortTls>(*configuration.tls(),
                                    handshakes.emplace(HandshakeFailures(supervisor)));
  }
  // Each port has a gate of its own, since without rules its address says who may call.
  std::list<Gate> gates;
  const auto signer_for = [&](Protocol protocol, const Address& address) {
    return Signer({gates.emplace_back(configuration.access(), audit, OnlyUser(options, address)),
                   permits, configuration.keys().published(), dispatcher, supervisor, audit, quotas,
                   public_permits, background, protocol, tracer.get()});
  };
  absl::StatusOr<std::unique_ptr<vault::HttpPort>> vault = nullptr;
  if (const std::optional<Address>& address = options.vault_address; address) {
    const vault::Backend backend = {signer_for(Protocol::kVault, *address), options.vault_mount,
                                    ready};
    vault = vault::HttpPort::Open({*address, options.grpc.threads, options.grpc.max_connection_age},
                                  tls.get(), backend.signer.gate().asks_for_user(),
                                  std::bind_front(vault::Route, backend));
    if (!vault.ok()) {
      return absl::UnavailableError(absl::StrCat("--vault-listen: ", vault.status().message()));
    }
    LOG(INFO) << "Serving Vault's Transit API on " << (*vault)->address().ToString();
  }
  const Signer signer = signer_for(Protocol::kGrpc, options.grpc.address);
  const auto grpc = GrpcServer::Start(options.grpc, tls.get(), {signer, engines, dispatcher});
  if (!grpc.ok()) return grpc.status();
  serving = true;
  LOG(INFO) << "Serving gRPC on " << (*grpc)->address().ToString() << " and HTTP on "
            << (*http)->address().ToString();

  std::mutex health_mutex;  // Or an older answer could overtake a newer.
  const auto report_health = [&] {
    const std::lock_guard lock(health_mutex);
    (*grpc)->ReportServing(ready());
  };
  const Ticker auditing(absl::ToChronoNanoseconds(AuditLog::kTickInterval), [&](bool /*kicked*/) {
    output.Tick(supervisor);
    report_health();
  });
  // Apart, so that loading many keys never delays the withdrawal of an identity.
  Ticker keys(kPollInterval, [&](bool kicked) {
    configuration.ReloadKeys(/*at_once=*/kicked);
    supervisor.LookForLostEngines(engines);
    supervisor.Tick(dispatcher, clock.Now());
  });
  uint64_t withdrawals = 0;
  Ticker access(kPollInterval, [&](bool kicked) {
    configuration.ReloadAccessAndTls(/*at_once=*/kicked);
    if (tls == nullptr || tls->files.withdrawals() == withdrawals) return;
    withdrawals = tls->files.withdrawals();
    Connections::OfProcess().CutOffAll();
    LOG(WARNING) << "A client CA was removed, so every client must connect again";
  });
  while (AwaitOrder() == Order::kReload) {
    LOG(INFO) << "Reloading on SIGHUP";
    keys.Kick();
    access.Kick();
  }

  alarm(std::chrono::ceil<std::chrono::seconds>(options.drain_delay + kShutdownTimeout).count());
  serving = false;
  report_health();
  LOG(INFO) << "Shutting down";
  supervisor.SleepWhileHealthy(options.drain_delay);
  const Time drain_end = clock.Now() + kDrainTimeout;
  bool drained = dispatcher.Drain(supervisor.healthy() ? kDrainTimeout : kLostDrainTimeout);
  drained &= background.Drain(drain_end);
  LOG_IF(WARNING, !drained) << "Out of time; refusing what is still queued";
  (*grpc)->Shutdown(kReplyGrace);
  vault->reset();
  audit.Flush();  // Now, since wiping the keys could stall.
  if (supervisor.healthy()) return absl::OkStatus();
  output.Stop("an engine was lost");
  ExitWithFailure("an engine was lost; restart the server");
}

}  // namespace

absl::Status Serve(const ServeOptions& options, const EngineSet& engines) {
  AuditOutput output(options.replica, options.max_audit_delay);
  absl::Status status = ServeUntilStopped(options, engines, output);
  output.Stop(status.ok() ? "a signal" : "the start failed");
  return status;
}

absl::Status Check(const ConfigurationFiles& files, const EngineSet& engines) {
  Metrics metrics(engines);
  AuditLog audit([](std::string_view /*line*/) {}, {});
  Configuration configuration(files, engines, metrics, audit);
  if (absl::Status status = configuration.Load(); !status.ok()) return status;
  for (const std::string& finding : FindWritableKeys(files.key_folders)) LOG(WARNING) << finding;
  if (const AccessControl* access = configuration.access()) {
    for (const std::string& finding :
         FindIdleRules(access->rules(), configuration.keys().current()->snapshot())) {
      LOG(WARNING) << finding;
    }
  }
  std::cout << "The flags and the files are valid\n";
  return absl::OkStatus();
}

}  // namespace stampede
