#include "client/agent/agent.h"

#include <fcntl.h>
#include <grp.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/log/log.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/quoted.h"
#include "base/ticker.h"
#include "client/agent/kubernetes_service.h"
#include "client/agent/local_port.h"
#include "client/agent/metrics.h"
#include "client/agent/signer_service.h"
#include "client/agent/token_service.h"
#include "client/library/client.h"
#include "server/app/log.h"
#include "server/app/process.h"
#include "server/frontends/ops/http_server.h"

namespace stampede {
namespace {

using agent::Metrics;

// Within the 30 s that Kubernetes allows by default.
constexpr std::chrono::seconds kDrainTimeout(20);
constexpr std::chrono::seconds kProbeInterval(2);

absl::Status FlagFault(std::string_view flag, const absl::Status& cause) {
  return absl::InvalidArgumentError(absl::StrCat(flag, ": ", cause.message()));
}

// By name or by number. A container's groups often have no name.
std::optional<gid_t> FindGroup(const std::string& name) {
  if (const group* found = getgrnam(name.c_str()))
    return found->gr_gid;  // NOLINT(concurrency-mt-unsafe)
  if (gid_t number = 0; absl::SimpleAtoi(name, &number) && number != gid_t{UINT32_MAX})
    return number;
  return std::nullopt;
}

// The socket's permissions say who may call, so it never has more than it ends with.
absl::StatusOr<std::unique_ptr<Listener>> OpenSocket(const AgentOptions& options) {
  const absl::StatusOr<Address> address = Address::Parse(options.listen);
  if (!address.ok() || !address->is_unix()) {
    return absl::InvalidArgumentError(
        "--listen: expected unix:PATH, with a path of up to 107 bytes");
  }
  const std::optional<gid_t> group = FindGroup(options.group);
  if (!options.group.empty() && !group) {
    return absl::InvalidArgumentError(
        absl::StrCat("--group: there is no group ", Quoted(options.group)));
  }
  const mode_t usual = umask(S_IXUSR | S_IRWXG | S_IRWXO);
  absl::StatusOr<std::unique_ptr<Listener>> listener = Listener::Open(*address);
  umask(usual);
  if (!listener.ok()) return FlagFault("--listen", listener.status());
  const char* path = address->unix_path.c_str();
  if (group &&
      (lchown(path, -1, *group) != 0 ||
       fchmodat(AT_FDCWD, path, S_IRUSR | S_IWUSR | S_IRGRP | S_IWGRP, AT_SYMLINK_NOFOLLOW) != 0)) {
    return absl::ErrnoToStatus(errno, "--group: cannot give it the socket; is this user a member?");
  }
  return listener;
}

absl::StatusOr<std::unique_ptr<HttpServer>> OpenHttpPort(const std::string& flag, Metrics& metrics,
                                                         const std::atomic<bool>& ready) {
  if (flag.empty()) return nullptr;
  const absl::StatusOr<Address> address = Address::Parse(flag);
  if (!address.ok() || address->is_unix()) {
    return absl::InvalidArgumentError("--http-listen: expected HOST:PORT");
  }
  return HttpServer::Start(
      *address,
      {.metrics = [&] { return metrics.Scrape(); },
       .healthy = [] { return true; },
       .ready = [&] { return ready.load(); },
       .jwks = [](std::string_view /*name*/) { return absl::NotFoundError("ask the server"); }});
}

absl::Status Serve(const ConnectionOptions& connection, const AgentOptions& options) {
  auto listener = OpenSocket(options);
  if (!listener.ok()) return listener.status();
  Metrics metrics;
  std::atomic<bool> ready = false;
  const auto http = OpenHttpPort(options.http_listen, metrics, ready);
  if (!http.ok()) return http.status();
  // A lookup holds a thread that its caller cannot cancel, so it does not wait out an outage.
  const auto client = Client::Create({.connection = connection, .max_lookup_attempts = 5});
  if (!client.ok()) return client.status();

  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  std::vector<std::unique_ptr<grpc::Service>> services;
  services.push_back(agent::NewSignerService(**client, metrics));
  if (!options.kubernetes_key.empty()) {
    services.push_back(agent::NewKubernetesService(**client, options.kubernetes_key, metrics));
  }
  for (const auto& service : services) builder.RegisterService(service.get());
  const auto acceptor = builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
      grpc::InsecureServerCredentials());
  const std::unique_ptr<grpc::Server> grpc = builder.BuildAndStart();

  std::optional<absl::StatusCode> last_answer;
  const auto probe = [&](bool /*kicked*/) {
    const absl::Status status =
        (*client)->connection().GetServerInfo(absl::FromChrono(kProbeInterval)).status();
    if (std::exchange(last_answer, status.code()) == status.code()) return;
    LOG_IF(INFO, status.ok()) << "The server answers";
    LOG_IF(WARNING, !status.ok()) << "Not ready: " << status.message();
    ready = status.ok();
    metrics.SetServerUp(status.ok());
    for (const char* name : {"", "stampede.v1.SignerService"}) {
      grpc->GetHealthCheckService()->SetServingStatus(name, status.ok());
    }
  };
  probe(/*kicked=*/false);
  std::optional<Ticker> probing(std::in_place, kProbeInterval, probe);

  CatchStopSignals();
  agent::TokenService token(**client, metrics);
  agent::LocalPort port(
      *std::move(listener), std::bind_front(&agent::TokenService::Serve, &token),
      [&](int listening, int descriptor) {
        grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters taken;
        taken.listener_fd = listening;
        taken.fd = descriptor;
        acceptor->HandleNewConnection(&taken);
      });
  LOG(INFO) << "Serving on " << options.listen
            << (*http == nullptr ? "" : " and HTTP on " + (*http)->address().ToString());
  while (AwaitOrder() != Order::kStop) {
  }

  LOG(INFO) << "Shutting down";
  port.StopReading();
  auto drained = std::async(std::launch::async, [&] {
    probing.reset();
    ready = false;
    grpc->Shutdown(std::chrono::system_clock::now() + kDrainTimeout);
    port.AwaitAnswers();
  });
  if (drained.wait_for(kDrainTimeout) == std::future_status::timeout) {
    LOG(WARNING) << "Out of time; dropping what the server has not answered";
    FinishLog();
    std::_Exit(EXIT_SUCCESS);  // A thread that waits for the server cannot be interrupted.
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RunAgent(const ConnectionOptions& connection, const AgentOptions& options) {
  CatchSignals();
  AllowManyConnections();
  DetachLog();
  absl::Status status = Serve(connection, options);
  FinishLog();
  return status;
}

}  // namespace stampede
