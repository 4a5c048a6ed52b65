#include "client/replicas.h"

#include <grpcpp/security/tls_certificate_verifier.h>
#include <grpcpp/security/tls_credentials_options.h>

#include <algorithm>

#include "client/errors.h"

namespace stampede {
namespace {

grpc::ChannelArguments BalancedArguments() {
  grpc::ChannelArguments arguments;
  arguments.SetLoadBalancingPolicyName("round_robin");
  // gRPC would wait up to two minutes before it looked for a restarted replica.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 2000);
  // Despite its name, the time that one attempt to connect may take.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 5000);
  // Finds a replica that vanished without closing its connections.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 15'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 5000);
  arguments.SetInt("grpc.http2.ping_timeout_ms", 5000);
  return arguments;
}

// A probe carries no call or token, so it need not know who answers.
std::shared_ptr<grpc::ChannelCredentials> ProbeTransport() {
  grpc::experimental::TlsChannelCredentialsOptions options;
  options.set_verify_server_certs(false);
  options.set_check_call_host(false);
  options.set_certificate_verifier(std::make_shared<grpc::experimental::NoOpCertificateVerifier>());
  return grpc::experimental::TlsCredentials(options);
}

}  // namespace

Replicas::Route Replicas::Begin(grpc::ClientContext& context, absl::Duration timeout) {
  const std::scoped_lock lock(mutex_);
  const std::shared_ptr<const CallerIdentity> identity = endpoint_.PrepareCall(context, timeout);
  if (identity->transport != transport_) {
    transport_ = identity->transport;
    addresses_.clear();
    for (const std::string& target : endpoint_.targets()) {
      addresses_.push_back({.channel = endpoint_.Open(target, transport_, BalancedArguments())});
    }
  }
  return {Pick().channel, identity};
}

// gRPC itself rotates over the hosts behind one target.
const Replicas::Address& Replicas::Pick() {
  if (addresses_.size() == 1) return addresses_[0];
  const Address* connecting = nullptr;
  for (size_t left = addresses_.size(); left > 0; --left) {
    const Address& address = addresses_[turn_++ % addresses_.size()];
    const grpc_connectivity_state state = address.channel->GetState(/*try_to_connect=*/true);
    if (state == GRPC_CHANNEL_READY) return address;
    if (state != GRPC_CHANNEL_TRANSIENT_FAILURE && connecting == nullptr) connecting = &address;
  }
  return connecting != nullptr ? *connecting : addresses_[turn_++ % addresses_.size()];
}

Replicas::Ending Replicas::End(const Route& route, const grpc::Status& status,
                               const grpc::ClientContext& context) {
  const ConnectionOptions& options = endpoint_.options();
  Ending ending = {.status = CallError(status, context, options)};
  if (absl::IsUnauthenticated(ending.status)) {
    ending.renewed = endpoint_.credentials().Replace(*route.identity);
  }
  if (!options.uses_tls()) {
    if (NeedsTls(route, HungUp(status, context))) ending.status = NeedsTlsError(options);
  } else if (ErrorReason(ending.status) == "HANDSHAKE_FAILED") {
    endpoint_.credentials().Reread();
  }
  return ending;
}

// A proxy with no server behind it hangs up too, but on TLS as well.
bool Replicas::NeedsTls(const Route& route, bool hung_up) {
  const std::scoped_lock lock(mutex_);
  // Plaintext channels are never replaced.
  const auto address = std::ranges::find(addresses_, route.channel, &Address::channel);
  if (!hung_up) {
    address->probe = nullptr;
    return false;
  }
  if (address->probe == nullptr) {
    address->probe = endpoint_.Open(endpoint_.targets()[address - addresses_.begin()],
                                    ProbeTransport(), BalancedArguments());
  }
  return address->probe->GetState(/*try_to_connect=*/true) == GRPC_CHANNEL_READY;
}

}  // namespace stampede
