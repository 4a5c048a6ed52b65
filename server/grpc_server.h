#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "base/clock.h"
#include "server/access/server_tls.h"
#include "server/backend.h"
#include "server/net/address.h"

namespace grpc {
class CallbackGenericService;
class Server;
class Service;
}  // namespace grpc

namespace stampede {

// At `limit`, give or take a tenth, a client is told to make its next calls on a new connection.
struct ConnectionAge {
  Duration limit;
  Duration grace;  // For the calls that it has begun.
};

// How far a connection may send ahead. What a flood has sent before it hears a refusal must still
// be read and decrypted, so a wider window delays the refusals and other callers.
inline constexpr int kDefaultReceiveWindowBytes = 64 << 10;

// The gRPC port: the signer, health and reflection.
class GrpcServer {
 public:
  // Serves from now on, in plaintext if `tls` is null. Fails if the address is taken.
  static absl::StatusOr<std::unique_ptr<GrpcServer>> Start(
      Address address, const ServerTls* tls, ConnectionAge age, const Backend& backend,
      int receive_window_bytes = kDefaultReceiveWindowBytes);
  ~GrpcServer();

  // With the port that was bound.
  const Address& address() const { return address_; }

  // Health answers NOT_SERVING from now on.
  void ReportNotServing();
  // Closes the port, gives replies `grace` to be sent, and waits until every call is finished.
  void Shutdown(Duration grace);

 private:
  GrpcServer() = default;

  Address address_;
  std::unique_ptr<grpc::Service> signer_;
  std::unique_ptr<grpc::CallbackGenericService> batches_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace stampede
