#include "server/batch_service.h"

#include <grpcpp/generic/callback_generic_service.h>

#include <optional>
#include <string>
#include <utility>

#include "server/admission.h"
#include "server/exchange.h"
#include "server/operation_rpc.h"
#include "server/operations.h"
#include "server/wire.h"

namespace stampede {
namespace {

// One batch call, from its headers until gRPC is done with it.
template <class Operation>
class BatchReactor final : public grpc::ServerGenericBidiReactor {
 public:
  BatchReactor(Method method, grpc::CallbackServerContext* context, const Backend& backend)
      : method_(method), context_(context), backend_(backend) {
    Exchange headers = TakeExchange();
    absl::Status refusal = Authenticate(headers, backend_).status();
    if (refusal.ok()) refusal = ShedUnread(headers, Operation::kPurpose, backend_);
    if (!refusal.ok()) {
      headers.Finish(std::move(refusal));
      return;
    }
    arrival_.emplace(backend_.floods, headers.caller());
    StartRead(&request_);
  }

 private:
  void OnReadDone(bool has_request) override {
    if (has_request) {
      // This authenticates again, or a caller could keep withdrawn rights by sending slowly.
      Operate<Operation>(TakeExchange(), Shape::kBatch, backend_);
    } else {
      // Nobody hears this if the caller has left or gRPC has refused the request's size.
      TakeExchange().FailUncounted(BadBatchSize(0));
    }
    arrival_.reset();
  }

  void OnDone() override { delete this; }

  // With the request, if it has come.
  Exchange TakeExchange() {
    grpc::ByteBuffer request;
    request.Swap(&request_);
    const auto send = [this](const grpc::Status& status, grpc::ByteBuffer* reply) {
      if (reply == nullptr) return Finish(status);
      reply_.Swap(reply);
      StartWriteAndFinish(&reply_, {}, status);
    };
    return {method_, context_, request, send, backend_.metrics};
  }

  const Method method_;
  grpc::CallbackServerContext* const context_;
  const Backend& backend_;
  std::optional<FloodWatch::Arrival> arrival_;
  grpc::ByteBuffer request_, reply_;
};

class BatchService final : public grpc::CallbackGenericService {
 public:
  explicit BatchService(const Backend& backend) : backend_(backend) {}

  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override {
    const std::string& method = context->method();
    if (method == "/stampede.v1.SignerService/BatchSign") {
      return new BatchReactor<SignOperation>(Method::kBatchSign, context, backend_);
    }
    if (method == "/stampede.v1.SignerService/BatchDecrypt") {
      return new BatchReactor<DecryptOperation>(Method::kBatchDecrypt, context, backend_);
    }
    if (method == "/stampede.v1.SignerService/BatchBlindSign") {
      return new BatchReactor<BlindSignOperation>(Method::kBatchBlindSign, context, backend_);
    }
    return CallbackGenericService::CreateReactor(context);  // UNIMPLEMENTED.
  }

 private:
  const Backend backend_;
};

}  // namespace

std::unique_ptr<grpc::CallbackGenericService> NewBatchService(const Backend& backend) {
  return std::make_unique<BatchService>(backend);
}

}  // namespace stampede
