#pragma once

#include <chrono>
#include <memory>

#include "absl/status/statusor.h"
#include "base/clock.h"
#include "server/frontends/port_tls.h"
#include "server/net/address.h"

namespace stampede {

struct Backend;

struct GrpcOptions {
  Address address;
  // At this age, give or take a tenth, a client is told to make its next calls on a new connection.
  // It is well under the 30 minutes by which SPIFFE agents renew a certificate ahead of its expiry.
  Duration max_connection_age = std::chrono::minutes(5);
  // For the calls that it has begun: enough for the largest, of the longest keys, on a few cores.
  Duration old_connection_grace = std::chrono::minutes(5);
  // How far a connection may send ahead. What a flood has sent before it hears a refusal must still
  // be read and decrypted, so a wider window delays the refusals and other callers.
  int receive_window_bytes = 512 << 10;
  int threads = 2;
};

// The gRPC port: the signer, health and reflection.
class GrpcServer {
 public:
  // Serves from now on, in plaintext if `tls` is null. Fails if the address is taken.
  static absl::StatusOr<std::unique_ptr<GrpcServer>> Start(const GrpcOptions& options,
                                                           const PortTls* tls,
                                                           const Backend& backend);
  // After Shutdown.
  virtual ~GrpcServer() = default;

  // With the port that was bound.
  virtual const Address& address() const = 0;
  // What health answers from now on.
  virtual void ReportServing(bool serving) = 0;
  // Closes the port, gives replies `grace` to be sent, and waits until every call is gone.
  virtual void Shutdown(Duration grace) = 0;
};

}  // namespace stampede
