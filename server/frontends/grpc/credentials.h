#pragma once

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_context.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "server/auth/access_control.h"
#include "server/auth/server_tls.h"
#include "server/core/gate.h"
#include "server/core/request.h"
#include "server/net/listener.h"

// Who is at each end of a gRPC call.
namespace stampede {

// Plaintext if `tls` is null. Otherwise each handshake uses what `tls` holds by then. Both `tls`
// and the result outlive the server.
std::shared_ptr<grpc::ServerCredentials> NewServerCredentials(const ServerTls* tls);

// The views last as long as the call.
Credentials CredentialsOf(grpc::ServerContextBase& context);
ConnectionId ConnectionOf(grpc::ServerContextBase& context);
// A call's peer, which is a URI, as a Listener writes it.
std::string ListenersPeer(std::string_view uri);
// Who owns the socket of that peer. Nothing unless the gate asks.
std::optional<uid_t> UserOf(std::string_view uri, const Gate& gate, Listener& listener);

// Puts the gate before the reflection service, whose handlers are gRPC's own.
void GuardReflection(const Gate& gate, Listener& listener, grpc::ServerBuilder& builder);

}  // namespace stampede
