#include "server/signer_service.h"

#include <functional>
#include <utility>

#include "proto/version.h"
#include "proto/wire_limits.h"
#include "server/authorizer.h"
#include "server/call.h"
#include "server/errors.h"
#include "server/exchange.h"
#include "server/key_listing.h"
#include "server/operations.h"
#include "stampede/v1/signer.grpc.pb.h"

namespace stampede {
namespace {

using ::grpc::ByteBuffer;
using ::grpc::CallbackServerContext;
using ::grpc::ServerUnaryReactor;

absl::Status ErrorFor(Admission refusal) {
  if (refusal == Admission::kQueueFull) {
    return Error(reason::kQueueFull,
                 "the queue, or the caller's share of it, is full; back off and try again");
  }
  if (refusal == Admission::kDraining) {
    return Error(reason::kDraining, "the server is shutting down; try another");
  }
  return Error(reason::kEngineFailed, "an engine of this server has failed; try another server");
}

absl::Status ErrorFor(JobOutcome outcome) {
  switch (outcome) {
    case JobOutcome::kRan:
      return absl::OkStatus();
    case JobOutcome::kExpired:
      return Error(reason::kExpired, "the deadline passed while the call was queued");
    case JobOutcome::kCancelled:
      return Error(reason::kCallerLeft, "the call was cancelled while it was queued");
    case JobOutcome::kDrainTimedOut:
      return ErrorFor(Admission::kDraining);
    case JobOutcome::kEngineLost:
      break;
  }
  return ErrorFor(Admission::kEngineLost);
}

absl::Status TooManyBytes() {
  return Error(
      reason::kQueueFull,
      "too many bytes of requests and unread replies are in flight; back off and try again");
}

// Under overload, refuses a call for no more than the count of its items.
absl::Status Shed(const Exchange& exchange, Shape shape, Purpose purpose, const Backend& backend) {
  const bool fits = exchange.MayFit(backend.bytes);
  if (fits && !backend.dispatcher.crowded()) return absl::OkStatus();
  const int items = shape == Shape::kSingle ? 1 : CountBatch(exchange.request());
  if (fits && !backend.dispatcher.PlainlyFull(exchange.caller(), items)) return absl::OkStatus();

  Tally tally;
  tally.Add(std::nullopt, reason::kQueueFull.code, items);
  backend.metrics.RecordItems(purpose, tally);
  backend.metrics.RecordRefusal(Admission::kQueueFull, items);
  return fits ? ErrorFor(Admission::kQueueFull) : TooManyBytes();
}

// A private operation's path once its caller is known: prepare, queue, reply. Deletes itself when
// it has replied.
template <class Operation>
class OperationRpc {
 public:
  static void Start(Exchange exchange, std::shared_ptr<const Grants> grants, Shape shape,
                    const Backend& backend) {
    (new OperationRpc(std::move(exchange), std::move(grants), shape, backend))->Submit();
  }

 private:
  OperationRpc(Exchange exchange, std::shared_ptr<const Grants> grants, Shape shape,
               const Backend& backend)
      : backend_(backend),
        exchange_(std::move(exchange)),
        grants_(std::move(grants)),
        call_(shape, backend.keys.current(), *grants_),
        job_(
            exchange_.caller(), exchange_.deadline(), [this] { return exchange_.cancelled(); },
            [this](JobOutcome outcome) { Finish(ErrorFor(outcome)); }) {}

  void Submit() {
    const absl::Status status = call_.Prepare(exchange_.request(), job_);
    backend_.gate.Record(call_.denials(), exchange_.context(), exchange_.method_name(), *grants_);
    if (!status.ok()) return Finish(status);
    if (!exchange_.Fits(backend_.bytes, call_.reply_bound())) {
      backend_.metrics.RecordRefusal(Admission::kQueueFull, call_.size());
      return Finish(TooManyBytes());
    }
    exchange_.Charge(backend_.bytes, call_.reply_bound());
    if (job_.pending() == 0) return Finish(status);
    const Admission admission = backend_.dispatcher.Submit(job_);
    if (admission == Admission::kAccepted) return;  // This object may be gone already.
    backend_.metrics.RecordRefusal(admission, job_.pending());
    Finish(ErrorFor(admission));
  }

  // An error here is the whole call's.
  void Finish(const absl::Status& status) {
    Tally tally;
    if (!status.ok()) tally.Add(std::nullopt, status.code(), call_.size());
    absl::StatusOr<SecretBytes> reply = status.ok() ? call_.Reply(tally) : status;
    backend_.metrics.RecordItems(Operation::kPurpose, tally);
    backend_.audit.Count(grants_->identity(), PurposeName(Operation::kPurpose),
                         call_.TallyByKey(status.ok()));
    exchange_.Finish(std::move(reply));
    delete this;
  }

  const Backend& backend_;
  Exchange exchange_;
  const std::shared_ptr<const Grants> grants_;
  Call<Operation> call_;
  Job job_;
};

// The reply to a call that needs no engine, from handler(request, response).
template <class Request, class Response, class Handler>
absl::StatusOr<SecretBytes> Answer(ByteView bytes, Handler handler) {
  Request request;
  if (!request.ParseFromString(AsText(bytes))) {
    return Error(reason::kMalformedRequest, "the request is not a well-formed ",
                 request.GetTypeName());
  }
  Response response;
  if (absl::Status status = handler(request, response); !status.ok()) return status;
  const size_t size = response.ByteSizeLong();
  if (size > kMaxReplyBytes) {
    return Error(reason::kReplyTooLarge, "the reply has ", size, " bytes; the limit is ",
                 kMaxReplyBytes);
  }
  SecretBytes reply(size);
  response.SerializeWithCachedSizesToArray(reply.data());
  return reply;
}

v1::GetServerInfoResponse DescribeServer(const Backend& backend) {
  v1::GetServerInfoResponse info;
  info.set_version(kVersion);
  for (int index = 1; index <= backend.engines.size(); ++index) {  // The GPUs, then the CPU.
    const EngineInfo& engine = backend.engines[index % backend.engines.size()].info();
    v1::EngineInfo& entry = *info.add_engines();
    entry.set_kind(engine.kind);
    entry.set_device(engine.device);
    entry.set_arithmetic(engine.arithmetic);
  }
  v1::Limits& limits = *info.mutable_limits();
  limits.set_max_batch_items(kMaxBatchItems);
  limits.set_max_request_bytes(kMaxRequestBytes);
  limits.set_max_reply_bytes(kMaxReplyBytes);
  limits.set_max_message_bytes(kMaxMessageBytes);
  limits.set_max_queue_items(
      backend.dispatcher.max_queued(backend.engines.HomeOf(SizeClass::kRsa2048)));
  return info;
}

// Every method takes and gives bytes: wire.h says why.
using Generated = v1::SignerService;
using RawService = Generated::WithRawCallbackMethod_Sign<
    Generated::WithRawCallbackMethod_Decrypt<Generated::WithRawCallbackMethod_BlindSign<
        Generated::WithRawCallbackMethod_BatchSign<Generated::WithRawCallbackMethod_BatchDecrypt<
            Generated::WithRawCallbackMethod_BatchBlindSign<
                Generated::WithRawCallbackMethod_GetKey<Generated::WithRawCallbackMethod_ListKeys<
                    Generated::WithRawCallbackMethod_GetServerInfo<Generated::Service>>>>>>>>>;

class SignerService final : public RawService {
 public:
  explicit SignerService(const Backend& backend) : backend_(backend) {}

  ServerUnaryReactor* Sign(CallbackServerContext* context, const ByteBuffer* request,
                           ByteBuffer* reply) override {
    return Operate<SignOperation>({Method::kSign, context, request, reply, backend_.metrics},
                                  Shape::kSingle);
  }

  ServerUnaryReactor* Decrypt(CallbackServerContext* context, const ByteBuffer* request,
                              ByteBuffer* reply) override {
    return Operate<DecryptOperation>({Method::kDecrypt, context, request, reply, backend_.metrics},
                                     Shape::kSingle);
  }

  ServerUnaryReactor* BlindSign(CallbackServerContext* context, const ByteBuffer* request,
                                ByteBuffer* reply) override {
    return Operate<BlindSignOperation>(
        {Method::kBlindSign, context, request, reply, backend_.metrics}, Shape::kSingle);
  }

  ServerUnaryReactor* BatchSign(CallbackServerContext* context, const ByteBuffer* request,
                                ByteBuffer* reply) override {
    return Operate<SignOperation>({Method::kBatchSign, context, request, reply, backend_.metrics},
                                  Shape::kBatch);
  }

  ServerUnaryReactor* BatchDecrypt(CallbackServerContext* context, const ByteBuffer* request,
                                   ByteBuffer* reply) override {
    return Operate<DecryptOperation>(
        {Method::kBatchDecrypt, context, request, reply, backend_.metrics}, Shape::kBatch);
  }

  ServerUnaryReactor* BatchBlindSign(CallbackServerContext* context, const ByteBuffer* request,
                                     ByteBuffer* reply) override {
    return Operate<BlindSignOperation>(
        {Method::kBatchBlindSign, context, request, reply, backend_.metrics}, Shape::kBatch);
  }

  ServerUnaryReactor* GetKey(CallbackServerContext* context, const ByteBuffer* request,
                             ByteBuffer* reply) override {
    return Inform<v1::GetKeyRequest, v1::GetKeyResponse>(
        {Method::kGetKey, context, request, reply, backend_.metrics},
        [&](const Grants& grants, const auto& in, auto& out) {
          Authorizer authorizer(grants, Permission::kGet);
          const absl::Status status = authorizer.Check(in.key());
          backend_.gate.Record(authorizer.denials(), *context, "GetKey", grants);
          return status.ok() ? stampede::GetKey(*backend_.keys.current(), in.key(), out) : status;
        });
  }

  ServerUnaryReactor* ListKeys(CallbackServerContext* context, const ByteBuffer* request,
                               ByteBuffer* reply) override {
    return Inform<v1::ListKeysRequest, v1::ListKeysResponse>(
        {Method::kListKeys, context, request, reply, backend_.metrics},
        [&](const Grants& grants, const auto& in, auto& out) {
          return stampede::ListKeys(*backend_.keys.current(), grants, in, out);
        });
  }

  ServerUnaryReactor* GetServerInfo(CallbackServerContext* context, const ByteBuffer* request,
                                    ByteBuffer* reply) override {
    return Inform<v1::GetServerInfoRequest, v1::GetServerInfoResponse>(
        {Method::kGetServerInfo, context, request, reply, backend_.metrics},
        [&](const Grants& grants, const auto& /*in*/, auto& out) {
          absl::Status status = backend_.gate.RequireAnyRule(*context, "GetServerInfo", grants);
          if (status.ok()) out = DescribeServer(backend_);
          return status;
        });
  }

 private:
  // Every method starts here. Calls handle(grants), which finishes the exchange, if the caller has
  // an identity.
  template <class Handle>
  ServerUnaryReactor* Authenticated(Exchange& exchange, Handle handle) {
    ServerUnaryReactor* reactor = exchange.reactor();
    auto grants = backend_.gate.Authenticate(exchange.context(), exchange.method_name());
    if (grants.ok()) {
      exchange.Identify((*grants)->identity());
      handle(*std::move(grants));
    } else {
      exchange.Finish(grants.status());
    }
    return reactor;
  }

  template <class Operation>
  ServerUnaryReactor* Operate(Exchange exchange, Shape shape) {
    return Authenticated(exchange, [&](std::shared_ptr<const Grants> grants) {
      if (absl::Status refusal = Shed(exchange, shape, Operation::kPurpose, backend_);
          !refusal.ok()) {
        return exchange.Finish(std::move(refusal));
      }
      OperationRpc<Operation>::Start(std::move(exchange), std::move(grants), shape, backend_);
    });
  }

  template <class Request, class Response, class Handler>
  ServerUnaryReactor* Inform(Exchange exchange, Handler handler) {
    return Authenticated(exchange, [&](const std::shared_ptr<const Grants>& grants) {
      if (!exchange.MayFit(backend_.bytes)) return exchange.Finish(TooManyBytes());
      absl::StatusOr<SecretBytes> reply = Answer<Request, Response>(
          exchange.request(), std::bind_front(handler, std::cref(*grants)));
      if (reply.ok() && !exchange.Fits(backend_.bytes, reply->size())) reply = TooManyBytes();
      if (reply.ok()) exchange.Charge(backend_.bytes, reply->size());
      exchange.Finish(std::move(reply));
    });
  }

  const Backend backend_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewSignerService(const Backend& backend) {
  return std::make_unique<SignerService>(backend);
}

}  // namespace stampede
