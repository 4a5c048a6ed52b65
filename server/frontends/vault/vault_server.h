#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/core/signer.h"
#include "server/frontends/vault/http_port.h"

namespace stampede {

// The port that speaks Vault's Transit API. docs/vault.md lists its routes.
class VaultServer {
 public:
  struct Backend {
    Signer signer;
    std::string mount;  // With no slash at either end.
    std::function<bool()> ready;
  };

  // Serves until destruction, which answers what it has accepted and ends every port's connections.
  static absl::StatusOr<std::unique_ptr<VaultServer>> Start(const vault::HttpPort::Options& options,
                                                            const PortTls* tls, Backend backend);
  virtual ~VaultServer() = default;

  // With the port that was bound.
  virtual const Address& address() const = 0;
};

}  // namespace stampede
