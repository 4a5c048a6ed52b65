#include "client/endpoint.h"

#include <grpcpp/create_channel.h>

#include <regex>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/tls/tls_files.h"
#include "client/files.h"
#include "client/token.h"
#include "proto/transport.h"

namespace stampede {
namespace {

bool IsUnixSocket(std::string_view target) {
  return target.starts_with("unix:") || target.starts_with("unix-abstract:");
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> NewCredentials(
    const ConnectionOptions& options) {
  if (!options.uses_tls()) {
    if (options.insecure || IsLoopback(options.server)) return grpc::InsecureChannelCredentials();
    return absl::InvalidArgumentError(
        absl::StrCat(options.server,
                     " is not loopback or a Unix socket, so it needs --tls or --tls-ca; "
                     "--insecure sends everything in the clear, a token too"));
  }
  grpc::SslCredentialsOptions ssl;
  if (!options.tls_ca.empty()) {
    absl::StatusOr<std::string> authorities = ReadAuthorities("--tls-ca", options.tls_ca);
    if (!authorities.ok()) return authorities.status();
    ssl.pem_root_certs = *std::move(authorities);
  }
  if (!options.tls_cert.empty()) {
    const absl::StatusOr<TlsIdentity> identity =
        ReadTlsIdentity(options.tls_cert, options.tls_key, absl::Now());
    if (!identity.ok()) return identity.status();
    ssl.pem_cert_chain = identity->chain;
    ssl.pem_private_key = identity->key.data();
  }
  std::shared_ptr<grpc::ChannelCredentials> credentials = grpc::SslCredentials(ssl);
  Wipe(ssl.pem_private_key.data(), ssl.pem_private_key.size());
  return credentials;
}

absl::StatusOr<std::string> ReadToken(const ConnectionOptions& options) {
  if (options.token_file == kStandardStream) {
    // It would swallow the input, and leave an empty message to be signed.
    return absl::InvalidArgumentError("--token-file cannot be standard input");
  }
  return options.token_file.empty() ? TokenFromEnvironment() : ReadTokenFile(options.token_file);
}

}  // namespace

bool IsLoopback(std::string_view target) {
  // What is not quite an address, such as 127.0.0.256, would be looked up as a name.
  static const std::regex kLoopback(
      R"((dns:///|dns:)?)"
      R"((localhost|127(\.(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)){3}|\[::1\])(:\d+)?)",
      std::regex::icase);
  const auto matches = [](std::string_view address) {
    return std::regex_match(address.begin(), address.end(), kLoopback);
  };
  if (absl::ConsumePrefix(&target, "ipv4:") || absl::ConsumePrefix(&target, "ipv6:")) {
    return absl::c_all_of(absl::StrSplit(target, ','), matches);
  }
  return IsUnixSocket(target) || matches(target);
}

absl::StatusOr<Endpoint> Endpoint::Create(ConnectionOptions options) {
  KeepOpenSslAtExit();
  absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> credentials = NewCredentials(options);
  if (!credentials.ok()) return credentials.status();
  const absl::StatusOr<std::string> token = ReadToken(options);
  if (!token.ok()) return token.status();
  if (options.uses_tls() && options.tls_server_name.empty() && IsUnixSocket(options.server)) {
    options.tls_server_name = "localhost";
  }
  Endpoint endpoint;
  endpoint.options_ = std::move(options);
  endpoint.credentials_ = *std::move(credentials);
  if (!token->empty()) endpoint.authorization_ = "Bearer " + *token;
  return endpoint;
}

std::shared_ptr<grpc::Channel> Endpoint::NewChannel(grpc::ChannelArguments arguments) const {
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Nothing reads its statistics, which every call would update.
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  // gRPC would send even these to $http_proxy, whose loopback is not ours.
  if (IsLoopback(options_.server)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  if (!options_.tls_server_name.empty()) {
    arguments.SetSslTargetNameOverride(options_.tls_server_name);
  }
  return grpc::CreateCustomChannel(options_.server, credentials_, arguments);
}

std::shared_ptr<grpc::Channel> Endpoint::NewBalancedChannel(
    grpc::ChannelArguments arguments) const {
  arguments.SetLoadBalancingPolicyName("round_robin");
  // gRPC would wait up to two minutes before it looked for a restarted replica.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 2000);
  // Finds a replica that vanished without closing its connections.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 15'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 5000);
  arguments.SetInt("grpc.http2.ping_timeout_ms", 5000);
  return NewChannel(arguments);
}

void Endpoint::PrepareCall(grpc::ClientContext& context, absl::Duration timeout) const {
  context.set_deadline(gpr_time_from_nanos(absl::ToInt64Nanoseconds(timeout), GPR_TIMESPAN));
  if (!authorization_.empty()) context.AddMetadata("authorization", authorization_);
}

}  // namespace stampede
