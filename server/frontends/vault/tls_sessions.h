#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <mutex>
#include <string>

#include "base/openssl.h"
#include "server/frontends/port_tls.h"

namespace stampede::vault {

using TlsSession = OpenSslPtr<SSL, SSL_free>;

// Makes sessions as the gRPC port does, from the latest files. Thread-safe.
class TlsSessions {
 public:
  explicit TlsSessions(const PortTls& tls) : tls_(tls) {}

  // For the connection at `descriptor`, before its handshake.
  TlsSession New(int descriptor);

 private:
  const PortTls& tls_;
  std::mutex mutex_;
  std::weak_ptr<const TlsMaterial> material_;
  OpenSslPtr<SSL_CTX, SSL_CTX_free> context_;
};

// After the handshake: the client's verified certificate in PEM, or nothing.
std::string CertificateOf(const SSL* session);

}  // namespace stampede::vault
