#pragma once

#include <memory>

#include "server/backend.h"

namespace grpc {
class CallbackGenericService;
}

namespace stampede {

// The signer's batch methods. gRPC starts a unary handler once the whole request has come, but a
// generic one on the headers, so this can refuse a batch unread. Clients see unary methods.
std::unique_ptr<grpc::CallbackGenericService> NewBatchService(const Backend& backend);

}  // namespace stampede
