#include "client/endpoint.h"

#include <grpcpp/create_channel.h>

#include <regex>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "proto/transport.h"

namespace stampede {
namespace {

bool IsUnixSocket(std::string_view target) {
  return target.starts_with("unix:") || target.starts_with("unix-abstract:");
}

// A socket's path may hold a comma, and gRPC splits its own lists.
std::vector<std::string> SplitTargets(const std::string& server) {
  if (IsUnixSocket(server) || server.starts_with("ipv4:") || server.starts_with("ipv6:")) {
    return {server};
  }
  std::vector<std::string> targets = absl::StrSplit(server, ',');
  for (std::string& target : targets) absl::StripAsciiWhitespace(&target);
  return targets;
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
  std::vector<std::string> targets = SplitTargets(options.server);
  for (const std::string& target : targets) {
    if (target.empty()) return absl::InvalidArgumentError("--server has an empty address");
    if (options.uses_tls() || options.insecure || IsLoopback(target)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat(target,
                     " is not loopback or a Unix socket, so it needs --tls or --tls-ca; "
                     "--insecure sends everything in the clear, a token too"));
  }
  absl::StatusOr<std::unique_ptr<ClientCredentials>> credentials = ClientCredentials::Read(options);
  if (!credentials.ok()) return credentials.status();
  Endpoint endpoint;
  endpoint.options_ = std::move(options);
  endpoint.targets_ = std::move(targets);
  endpoint.credentials_ = *std::move(credentials);
  return endpoint;
}

std::shared_ptr<grpc::Channel> Endpoint::Open(
    const std::string& target, const std::shared_ptr<grpc::ChannelCredentials>& transport,
    grpc::ChannelArguments arguments) const {
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Nothing reads its statistics, which every call would update.
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  // gRPC would send even these to $http_proxy, whose loopback is not ours.
  if (IsLoopback(target)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  if (!options_.tls_server_name.empty()) {
    arguments.SetSslTargetNameOverride(options_.tls_server_name);
  } else if (options_.uses_tls() && IsUnixSocket(target)) {
    arguments.SetSslTargetNameOverride("localhost");
  }
  return grpc::CreateCustomChannel(target, transport, arguments);
}

std::shared_ptr<const CallerIdentity> Endpoint::PrepareCall(grpc::ClientContext& context,
                                                            absl::Duration timeout) const {
  context.set_deadline(gpr_time_from_nanos(absl::ToInt64Nanoseconds(timeout), GPR_TIMESPAN));
  std::shared_ptr<const CallerIdentity> identity = credentials_->Get();
  if (!identity->authorization.empty())
    context.AddMetadata("authorization", identity->authorization);
  return identity;
}

}  // namespace stampede
