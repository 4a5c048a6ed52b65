#include "server/grpc_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/generic/callback_generic_service.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "proto/wire_limits.h"
#include "server/batch_service.h"
#include "server/signer_service.h"

namespace stampede {
namespace {

// These bound what the handlers never see: requests that are still arriving, and refusals that a
// client does not read.
constexpr size_t kTransportBytes = size_t{1} << 30;
constexpr int kMaxCallsPerConnection = 16384;

int Milliseconds(Duration duration) {
  return static_cast<int>(duration / std::chrono::milliseconds(1));
}

// gRPC replaces a socket's file even while another server listens on it.
bool HasListener(const std::string& path) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  const bool answered =
      connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0 ||
      errno == EAGAIN;
  close(fd);
  return answered;
}

absl::Status CannotListen(const Address& address) {
  return absl::UnavailableError(absl::StrCat(
      "--listen: cannot listen on ", address.ToString(), "; it is in use, or ",
      address.is_unix() ? "its folder is missing or not writable" : "not this machine's"));
}

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(Address address, const ServerTls* tls,
                                                              ConnectionAge age,
                                                              const Backend& backend,
                                                              int receive_window_bytes) {
  if (address.is_unix() && HasListener(address.unix_path)) return CannotListen(address);
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  std::unique_ptr<GrpcServer> server(new GrpcServer);
  server->signer_ = NewSignerService(backend);
  server->batches_ = NewBatchService(backend);

  grpc::ServerBuilder builder;
  builder.RegisterService(server->signer_.get());
  builder.RegisterCallbackGenericService(server->batches_.get());
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  // gRPC inflates a whole request, outside any quota, before it looks at the size.
  for (const auto algorithm : {GRPC_COMPRESS_DEFLATE, GRPC_COMPRESS_GZIP}) {
    builder.SetCompressionAlgorithmSupportStatus(algorithm, false);
  }
  // Otherwise a second server would silently share the port.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // Nothing reads its statistics, which every call would update.
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(kTransportBytes));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxCallsPerConnection);
  // gRPC would widen the window as a flood lengthens the round trip, until the flood's requests
  // held up its replies and left the engines idle.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, receive_window_bytes);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS, Milliseconds(age.limit));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_GRACE_MS, Milliseconds(age.grace));
  backend.gate.GuardReflection(builder);
  int port = 0;
  if (tls != nullptr) {
    tls->AddListeningPort(builder, address.ToString(), &port);
  } else {
    builder.AddListeningPort(address.ToString(), grpc::InsecureServerCredentials(), &port);
  }
  server->server_ = builder.BuildAndStart();
  if (server->server_ == nullptr) return CannotListen(address);
  server->server_->GetHealthCheckService()->SetServingStatus("stampede.v1.SignerService", true);
  address.port = port;
  server->address_ = std::move(address);
  return server;
}

GrpcServer::~GrpcServer() = default;

void GrpcServer::ReportNotServing() { server_->GetHealthCheckService()->Shutdown(); }

void GrpcServer::Shutdown(Duration grace) {
  server_->Shutdown(std::chrono::system_clock::now() + grace);
}

}  // namespace stampede
