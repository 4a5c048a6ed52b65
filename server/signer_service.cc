#include "server/signer_service.h"

#include <functional>
#include <utility>

#include "proto/version.h"
#include "proto/wire_limits.h"
#include "server/admission.h"
#include "server/authorizer.h"
#include "server/errors.h"
#include "server/exchange.h"
#include "server/key_listing.h"
#include "server/operation_rpc.h"
#include "server/operations.h"
#include "stampede/v1/signer.grpc.pb.h"

namespace stampede {
namespace {

using ::grpc::ByteBuffer;
using ::grpc::CallbackServerContext;
using ::grpc::ServerUnaryReactor;

Exchange::Send SendThrough(ServerUnaryReactor* reactor, ByteBuffer* place) {
  return [=](const grpc::Status& status, ByteBuffer* reply) {
    if (reply != nullptr) place->Swap(reply);
    reactor->Finish(status);
  };
}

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
  limits.set_max_queue_items(backend.max_queue_items());
  return info;
}

// Every method takes and gives bytes: wire.h says why.
using Generated = v1::SignerService;
using RawService = Generated::WithRawCallbackMethod_Sign<Generated::WithRawCallbackMethod_Decrypt<
    Generated::WithRawCallbackMethod_BlindSign<Generated::WithGenericMethod_BatchSign<
        Generated::WithGenericMethod_BatchDecrypt<Generated::WithGenericMethod_BatchBlindSign<
            Generated::WithRawCallbackMethod_GetKey<Generated::WithRawCallbackMethod_ListKeys<
                Generated::WithRawCallbackMethod_GetServerInfo<Generated::Service>>>>>>>>>;

class SignerService final : public RawService {
 public:
  explicit SignerService(const Backend& backend) : backend_(backend) {}

  ServerUnaryReactor* Sign(CallbackServerContext* context, const ByteBuffer* request,
                           ByteBuffer* reply) override {
    return OperateOnce<SignOperation>(Method::kSign, context, request, reply);
  }

  ServerUnaryReactor* Decrypt(CallbackServerContext* context, const ByteBuffer* request,
                              ByteBuffer* reply) override {
    return OperateOnce<DecryptOperation>(Method::kDecrypt, context, request, reply);
  }

  ServerUnaryReactor* BlindSign(CallbackServerContext* context, const ByteBuffer* request,
                                ByteBuffer* reply) override {
    return OperateOnce<BlindSignOperation>(Method::kBlindSign, context, request, reply);
  }

  ServerUnaryReactor* GetKey(CallbackServerContext* context, const ByteBuffer* request,
                             ByteBuffer* reply) override {
    return Inform<v1::GetKeyRequest, v1::GetKeyResponse>(
        Method::kGetKey, context, request, reply,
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
        Method::kListKeys, context, request, reply,
        [&](const Grants& grants, const auto& in, auto& out) {
          return stampede::ListKeys(*backend_.keys.current(), grants, in, out);
        });
  }

  ServerUnaryReactor* GetServerInfo(CallbackServerContext* context, const ByteBuffer* request,
                                    ByteBuffer* reply) override {
    return Inform<v1::GetServerInfoRequest, v1::GetServerInfoResponse>(
        Method::kGetServerInfo, context, request, reply,
        [&](const Grants& grants, const auto& /*in*/, auto& out) {
          absl::Status status = backend_.gate.RequireAnyRule(*context, "GetServerInfo", grants);
          if (status.ok()) out = DescribeServer(backend_);
          return status;
        });
  }

 private:
  template <class Operation>
  ServerUnaryReactor* OperateOnce(Method method, CallbackServerContext* context,
                                  const ByteBuffer* request, ByteBuffer* reply) {
    ServerUnaryReactor* reactor = context->DefaultReactor();
    Operate<Operation>({method, context, *request, SendThrough(reactor, reply), backend_.metrics},
                       Shape::kSingle, backend_);
    return reactor;
  }

  template <class Request, class Response, class Handler>
  ServerUnaryReactor* Inform(Method method, CallbackServerContext* context,
                             const ByteBuffer* request, ByteBuffer* reply, Handler handler) {
    ServerUnaryReactor* reactor = context->DefaultReactor();
    Exchange exchange(method, context, *request, SendThrough(reactor, reply), backend_.metrics);
    exchange.Finish(AdmitAndAnswer<Request, Response>(exchange, handler));
    return reactor;
  }

  template <class Request, class Response, class Handler>
  absl::StatusOr<SecretBytes> AdmitAndAnswer(Exchange& exchange, Handler handler) {
    const auto grants = Authenticate(exchange, backend_);
    if (!grants.ok()) return grants.status();
    if (!exchange.MayFit(backend_.bytes)) return TooManyBytes();
    absl::StatusOr<SecretBytes> reply = Answer<Request, Response>(
        exchange.request(), std::bind_front(handler, std::cref(**grants)));
    if (!reply.ok()) return reply;
    if (!exchange.Fits(backend_.bytes, reply->size())) return TooManyBytes();
    exchange.Charge(backend_.bytes, reply->size());
    return reply;
  }

  const Backend backend_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewSignerService(const Backend& backend) {
  return std::make_unique<SignerService>(backend);
}

}  // namespace stampede
