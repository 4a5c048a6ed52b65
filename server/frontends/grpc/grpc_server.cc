#include "server/frontends/grpc/grpc_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <chrono>
#include <future>
#include <limits>
#include <thread>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "proto/wire_limits.h"
#include "server/frontends/grpc/credentials.h"
#include "server/frontends/grpc/health_service.h"
#include "server/frontends/grpc/signer_service.h"
#include "server/net/listener.h"

namespace stampede {
namespace {

// After the grace, for the last cancellations to be written.
constexpr std::chrono::milliseconds kLastWrites(500);
// Half the quickest keepalive of our clients.
constexpr std::chrono::seconds kMinPingInterval(5);

int Milliseconds(Duration duration) {
  return static_cast<int>(duration / std::chrono::milliseconds(1));
}

// The last bound on what no permit can count: requests that are still arriving. Near it gRPC resets
// anyone's calls, so it is well above the most that one caller can have gRPC hold.
size_t TransportBytes(size_t window) {
  constexpr PermitLimits kLimits;
  return kLimits.reads * kMaxRequestBytes + kLimits.unread_calls * window + (size_t{512} << 20);
}

void Configure(const GrpcOptions& options, grpc::ServerBuilder& builder) {
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  // Inflating would let a small request cost as much as the largest.
  for (const auto algorithm : {GRPC_COMPRESS_DEFLATE, GRPC_COMPRESS_GZIP}) {
    builder.SetCompressionAlgorithmSupportStatus(algorithm, false);
  }
  builder.SetResourceQuota(
      grpc::ResourceQuota().Resize(TransportBytes(options.receive_window_bytes)));
  constexpr int kMaxHeaderBytes = 20 << 10;  // With room for a token of 16 KiB.
  constexpr int kUnlimited = std::numeric_limits<int>::max() - 1;
  const std::pair<const char*, int> arguments[] = {
      // Nothing reads its statistics, which every call would update.
      {GRPC_ARG_ENABLE_CHANNELZ, 0},
      // Between two limits that differ, gRPC refuses calls at random.
      {GRPC_ARG_MAX_METADATA_SIZE, kMaxHeaderBytes},
      {GRPC_ARG_ABSOLUTE_MAX_METADATA_SIZE, kMaxHeaderBytes},
      // A client holds further calls back, so no burst on one connection is
      // refused.
      {GRPC_ARG_MAX_CONCURRENT_STREAMS, PermitLimits().unread_calls},
      // gRPC would cancel calls at random, whoever they belong to, before their headers are judged.
      {GRPC_ARG_SERVER_MAX_PENDING_REQUESTS, kUnlimited - 1},
      {GRPC_ARG_SERVER_MAX_PENDING_REQUESTS_HARD_LIMIT, kUnlimited},
      // gRPC would widen the window as a flood lengthens the round trip, until the flood's requests
      // held up its replies and left the engines idle.
      {GRPC_ARG_HTTP2_BDP_PROBE, 0},
      {GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, options.receive_window_bytes},
      {GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, Milliseconds(kMinPingInterval)},
      {GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1},
      {GRPC_ARG_MAX_CONNECTION_AGE_MS, Milliseconds(options.max_connection_age)},
      {GRPC_ARG_MAX_CONNECTION_AGE_GRACE_MS, Milliseconds(options.old_connection_grace)},
  };
  for (const auto& [name, value] : arguments) builder.AddChannelArgument(name, value);
}

class RunningServer final : public GrpcServer {
 public:
  RunningServer(const GrpcOptions& options, const PortTls* tls, const Backend& backend,
                std::unique_ptr<Listener> listener)
      : listener_(std::move(listener)),
        tls_(tls),
        credentials_(NewServerCredentials(tls != nullptr ? &tls->files : nullptr)),
        signer_(NewSignerService(backend, *listener_)) {
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    Configure(options, builder);
    builder.RegisterService(signer_.get());
    builder.RegisterService(&health_);
    GuardReflection(backend.signer.gate(), *listener_, builder);
    for (int i = 0; i < options.threads; ++i) queues_.push_back(builder.AddCompletionQueue());
    acceptor_ = builder.experimental().AddExternalConnectionAcceptor(
        grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD, credentials_);
    server_ = builder.BuildAndStart();
    CHECK(server_ != nullptr);

    for (const auto& queue : queues_) {
      signer_->Offer(*queue);
      threads_.emplace_back([&queue] { Call::RunEvents(*queue); });
    }
    health_.Offer(*queues_[0]);  // Only once, so that a burst of probes is taken in turn.
    listener_->Start([this](int listening, int descriptor) { Take(listening, descriptor); },
                     backend.signer.gate().asks_for_user());
  }

  const Address& address() const override { return listener_->address(); }
  void ReportServing(bool serving) override { health_.ReportServing(serving); }

  void Shutdown(Duration grace) override {
    listener_->Close();
    auto shutdown = std::async(
        std::launch::async, [&] { server_->Shutdown(std::chrono::system_clock::now() + grace); });
    // gRPC would go on waiting to write to a client that has stopped reading.
    if (shutdown.wait_for(grace + kLastWrites) == std::future_status::timeout)
      Connections::OfProcess().CutOffAll();
    shutdown.get();
    signer_->AwaitCalls();
    health_.AwaitCalls();
    for (const auto& queue : queues_) queue->Shutdown();
    threads_.clear();
  }

 private:
  void Take(int listening, int descriptor) {
    grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection;
    connection.listener_fd = listening;
    connection.fd = descriptor;
    const auto hand_over = [&] { acceptor_->HandleNewConnection(&connection); };
    tls_ != nullptr ? tls_->handshakes.Introduce(descriptor, hand_over) : hand_over();
  }

  const std::unique_ptr<Listener> listener_;
  const PortTls* const tls_;
  const std::shared_ptr<grpc::ServerCredentials> credentials_;
  const std::unique_ptr<StreamService> signer_;
  HealthService health_;
  std::vector<std::unique_ptr<grpc::ServerCompletionQueue>> queues_;  // One for each thread.
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor_;
  std::unique_ptr<grpc::Server> server_;
  std::vector<std::jthread> threads_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(const GrpcOptions& options,
                                                              const PortTls* tls,
                                                              const Backend& backend) {
  absl::StatusOr<std::unique_ptr<Listener>> listener = Listener::Open(options.address);
  if (!listener.ok()) {
    return absl::UnavailableError(absl::StrCat("--listen: ", listener.status().message()));
  }
  return std::make_unique<RunningServer>(options, tls, backend, *std::move(listener));
}

}  // namespace stampede
