#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/channel_arguments.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/connection_options.h"
#include "client/credentials.h"

namespace stampede {

// Whether the gRPC target names this machine by `localhost`, loopback addresses or a Unix socket.
bool IsLoopback(std::string_view target);

// The servers, and the credentials to show them. Every channel comes from Open and every call
// passes through PrepareCall. Copies share their credentials. Thread-safe.
class Endpoint {
 public:
  // Reads the certificates and the token, and connects to nothing. Refuses plaintext to another
  // machine unless `insecure` is set. An error names the flag and the file.
  static absl::StatusOr<Endpoint> Create(ConnectionOptions options);

  const ConnectionOptions& options() const { return options_; }
  // The gRPC targets that `server` lists. At least one.
  const std::vector<std::string>& targets() const { return targets_; }
  ClientCredentials& credentials() const { return *credentials_; }

  // Each channel has connections of its own.
  std::shared_ptr<grpc::Channel> Open(const std::string& target,
                                      const std::shared_ptr<grpc::ChannelCredentials>& transport,
                                      grpc::ChannelArguments arguments) const;

  // Sets the deadline and the token. Returns the identity whose token that is.
  std::shared_ptr<const CallerIdentity> PrepareCall(grpc::ClientContext& context,
                                                    absl::Duration timeout) const;
  void PrepareCall(grpc::ClientContext& context) const { PrepareCall(context, options_.timeout); }

 private:
  Endpoint() = default;

  ConnectionOptions options_;
  std::vector<std::string> targets_;
  std::shared_ptr<ClientCredentials> credentials_;
};

}  // namespace stampede
