#pragma once

#include <openssl/crypto.h>

#include <cstdlib>

namespace stampede {

// Has gRPC read sockets on the threads that poll them. Its newer event engine hands each read to
// another thread, which adds a fifth to a lone call's latency. The environment can overrule this.
// Call it first in main, before there are other threads.
inline void PreferGrpcPollers() {
  setenv("GRPC_EXPERIMENTS", "-event_engine_client,-event_engine_listener", /*overwrite=*/0);
}

// gRPC's threads go on closing TLS connections while a program exits, so OpenSSL must not tear
// itself down then. This counts only if it comes before any other use of OpenSSL.
inline void KeepOpenSslAtExit() { OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr); }

}  // namespace stampede
