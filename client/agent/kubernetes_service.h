#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>
#include <string>

#include "client/agent/metrics.h"
#include "client/library/client.h"

namespace stampede::agent {

// Kubernetes's ExternalJWTSigner: RS256 by the primary of `key`, whose enabled versions all verify.
// `client` and `metrics` outlive it.
std::unique_ptr<grpc::Service> NewKubernetesService(Client& client, std::string key,
                                                    Metrics& metrics);

}  // namespace stampede::agent
