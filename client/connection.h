#pragma once

#include <grpcpp/client_context.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/endpoint.h"
#include "stampede/v1/signer.grpc.pb.h"

namespace stampede {

// The blocking calls that describe keys and servers. Successive ones go to successive replicas, and
// each is retried a few times. Errors are as in errors.h. Thread-safe.
class Connection {
 public:
  // Connects on the first call.
  explicit Connection(Endpoint endpoint);

  const Endpoint& endpoint() const { return endpoint_; }

  // A `timeout` replaces the options'.
  absl::StatusOr<v1::Key> GetKey(const std::string& name,
                                 std::optional<absl::Duration> timeout = {}) const;
  // Every page, in order of name.
  absl::StatusOr<std::vector<v1::Key>> ListKeys(std::optional<absl::Duration> timeout = {}) const;
  absl::StatusOr<v1::ListKeysResponse> ListPage(const v1::ListKeysRequest& request) const;
  absl::StatusOr<v1::GetServerInfoResponse> GetServerInfo(
      std::optional<absl::Duration> timeout = {}) const;

 private:
  using Stub = v1::SignerService::Stub;

  template <class Request, class Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                                const Request& request,
                                std::optional<absl::Duration> timeout = {}) const;

  Endpoint endpoint_;
  std::unique_ptr<Stub> stub_;
};

}  // namespace stampede
