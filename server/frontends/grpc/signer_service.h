#pragma once

#include <memory>
#include <string_view>

#include "batching/dispatcher.h"
#include "batching/engine_set.h"
#include "server/core/signer.h"
#include "server/frontends/grpc/call.h"
#include "server/net/listener.h"

namespace stampede {

inline constexpr std::string_view kSignerServiceName = "stampede.v1.SignerService";

// What the gRPC port serves. All of it outlives the port.
struct Backend {
  const Signer& signer;
  // These two are only described.
  const EngineSet& engines;
  const Dispatcher& dispatcher;
};

// The methods of signer.proto. `listener` hears which connections have shown an identity.
std::unique_ptr<StreamService> NewSignerService(const Backend& backend, Listener& listener);

}  // namespace stampede
