#pragma once

#include <memory>

#include "server/backend.h"

namespace grpc {
class Service;
}

namespace stampede {

// stampede.v1.SignerService, whose three batch methods it leaves to batch_service.h. No handler
// waits for an engine, and every call is finished once.
std::unique_ptr<grpc::Service> NewSignerService(const Backend& backend);

}  // namespace stampede
