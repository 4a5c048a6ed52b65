#pragma once

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_context.h>

#include <memory>
#include <string>
#include <string_view>

#include "server/auth/access_control.h"
#include "server/auth/server_tls.h"
#include "server/core/gate.h"
#include "server/core/request.h"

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

// Puts the gate before the reflection service, whose handlers are gRPC's own.
void GuardReflection(const Gate& gate, grpc::ServerBuilder& builder);

}  // namespace stampede
