#pragma once

#include <grpcpp/client_context.h>

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/endpoint.h"
#include "client/replicas.h"
#include "client/retry_policy.h"
#include "stampede/v1/signer.grpc.pb.h"

namespace stampede {

// The blocking calls that describe keys and servers. Successive ones go to successive replicas, and
// each is retried as RetryPolicy says, but for a key that is not found. Errors are as in errors.h.
// Thread-safe.
class Connection {
 public:
  // Connects on the first call. A call ends at its deadline, or its `max_attempts`th failure.
  Connection(Endpoint endpoint, int max_attempts);

  const Endpoint& endpoint() const { return endpoint_; }

  // A `timeout` replaces the options'. `max_attempts` can only lower the connection's.
  absl::StatusOr<v1::Key> GetKey(const std::string& name,
                                 std::optional<absl::Duration> timeout = {},
                                 int max_attempts = kUntilTheDeadline) const;
  // Every page, in order of name, under one deadline.
  absl::StatusOr<std::vector<v1::Key>> ListKeys(std::optional<absl::Duration> timeout = {}) const;
  absl::StatusOr<v1::ListKeysResponse> ListPage(const v1::ListKeysRequest& request) const;
  absl::StatusOr<v1::GetServerInfoResponse> GetServerInfo(
      std::optional<absl::Duration> timeout = {}) const;

 private:
  using Stub = v1::SignerService::Stub;

  template <class Request, class Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                                const Request& request, std::optional<absl::Duration> timeout = {},
                                int max_attempts = kUntilTheDeadline) const;

  const Endpoint endpoint_;
  const int max_attempts_;
  mutable Replicas replicas_;
};

}  // namespace stampede
