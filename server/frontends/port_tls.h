#pragma once

#include "server/auth/server_tls.h"
#include "server/net/handshake_watch.h"

namespace stampede {

// What every port with TLS shares.
struct PortTls {
  const ServerTls& files;
  HandshakeWatch& handshakes;
};

}  // namespace stampede
