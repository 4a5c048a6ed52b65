#pragma once

#include <functional>
#include <string>

#include "server/core/signer.h"
#include "server/frontends/vault/exchange.h"

namespace stampede::vault {

// What the port serves.
struct Backend {
  Signer signer;
  std::string mount;  // With no slash at either end.
  std::function<bool()> ready;
};

// Runs on a request's headers, and leads to its ReadBody or Answer. docs/vault.md lists the routes.
// `backend` outlives the exchange.
void Route(const Backend& backend, Exchange& exchange);

}  // namespace stampede::vault
