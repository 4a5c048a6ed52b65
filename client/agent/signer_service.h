#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "client/agent/metrics.h"
#include "client/library/client.h"

namespace stampede::agent {

// The methods of signer.proto, each item through `client`. Both arguments outlive it.
std::unique_ptr<grpc::Service> NewSignerService(Client& client, Metrics& metrics);

}  // namespace stampede::agent
