#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/status.h"
#include "client/endpoint.h"

namespace stampede {

// Single attempts at calls, on a connection to each replica, which take them in turn. When the TLS
// files change, later calls get new connections and earlier ones keep theirs. Thread-safe.
class Replicas {
 public:
  // How one attempt travels.
  struct Route {
    std::shared_ptr<grpc::Channel> channel;
    std::shared_ptr<const CallerIdentity> identity;
  };

  struct Ending {
    absl::Status status;   // As in errors.h.
    bool renewed = false;  // The identity was refused, and the next attempt will show another.
  };

  // `endpoint` outlives this. Connects on the first call.
  explicit Replicas(const Endpoint& endpoint) : endpoint_(endpoint) {}

  // Readies `context` for a call on the route's channel.
  Route Begin(grpc::ClientContext& context, absl::Duration timeout);
  // Reads how that call ended. A refused identity or handshake has the files reread.
  Ending End(const Route& route, const grpc::Status& status, const grpc::ClientContext& context);

 private:
  struct Address {
    std::shared_ptr<grpc::Channel> channel;
    std::shared_ptr<grpc::Channel> probe;  // While plaintext fails: would TLS get through?
  };

  // Requires `mutex_`.
  const Address& Pick();
  // Whether a server that `route` could not reach in plaintext is known to speak TLS.
  bool NeedsTls(const Route& route, bool hung_up);

  const Endpoint& endpoint_;
  std::mutex mutex_;
  std::shared_ptr<grpc::ChannelCredentials> transport_;  // Of the channels.
  std::vector<Address> addresses_;                       // One for each of the endpoint's targets.
  size_t turn_ = 0;
};

}  // namespace stampede
