#include "client/agent/signer_service.h"

#include <atomic>
#include <chrono>
#include <concepts>
#include <mutex>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "client/wire.h"
#include "proto/wire_limits.h"
#include "stampede/v1/signer.grpc.pb.h"

namespace stampede::agent {
namespace {

using Api = v1::SignerService;
using Context = grpc::CallbackServerContext;
using Reactor = grpc::ServerUnaryReactor;

// The caller's own client adds the reason again.
std::string_view MessageOf(const absl::Status& error) {
  return absl::StripSuffix(error.message(), absl::StrCat(" (", ErrorReason(error), ")"));
}

grpc::Status ToGrpc(const absl::Status& status, const std::string& request_ids,
                    grpc::ServerContextBase& context) {
  if (!request_ids.empty())
    context.AddTrailingMetadata(std::string(kRequestIdTrailer), request_ids);
  if (const std::string reason = ErrorReason(status); !reason.empty()) {
    context.AddTrailingMetadata(std::string(kReasonTrailer), reason);
  }
  if (const int64_t wait = RetryAfter(status).count(); wait > 0) {
    context.AddTrailingMetadata(std::string(kRetryAfterTrailer), absl::StrCat(wait));
  }
  return {static_cast<grpc::StatusCode>(status.code()), std::string(MessageOf(status))};
}

grpc::Status ToGrpc(const absl::Status& status, grpc::ServerContextBase& context) {
  return ToGrpc(status, ErrorRequestId(status), context);
}

absl::Status CheckBatchSize(int count) {
  if (count > 0 && count <= kMaxBatchItems) return absl::OkStatus();
  return ErrorWithReason(
      absl::StatusCode::kInvalidArgument, count == 0 ? "EMPTY_BATCH" : "BATCH_TOO_LARGE",
      absl::StrCat("requests has ", count, " items; a batch has 1 to ", kMaxBatchItems));
}

// Fills a response, or a batch's result, which takes an error too.
template <class Message>
void Fill(Result result, Message& message) {
  if (!result.ok()) {
    if constexpr (requires { message.error(); }) {
      message.mutable_error()->set_code(result.status().raw_code());
      message.mutable_error()->set_reason(ErrorReason(result.status()));
      message.mutable_error()->set_message(MessageOf(result.status()));
    }
    return;
  }
  message.set_key_version(result->key_version);
  if constexpr (requires { message.signature(); }) message.set_signature(result->bytes);
  if constexpr (requires { message.blind_signature(); }) message.set_blind_signature(result->bytes);
  if constexpr (requires { message.ciphertext(); }) message.set_ciphertext(result->bytes);
  if constexpr (requires { message.plaintext(); }) message.set_plaintext(result->bytes);
  WipeString(result->bytes);
}

// The caller's deadline, if it has one, and its cancellation reach each item.
class MergedCall final : public Reactor {
 public:
  MergedCall(Context& context, int items) : context_(context), unanswered_(items) {
    options_.stop = stop_.get_token();
    if (context.deadline() != std::chrono::system_clock::time_point::max()) {
      options_.timeout = absl::FromChrono(context.deadline()) - absl::Now();
    }
  }

  const CallOptions& options() const { return options_; }
  // The reply names each call to a server that its items travelled in. It does so in one trailer,
  // since a client would take one of several for all the items.
  void NoteRequestId(const Result& result) {
    const std::string id =
        result.ok() ? std::string(result->request_id) : ErrorRequestId(result.status());
    const std::lock_guard lock(mutex_);
    if (request_ids_.size() + id.size() >= kMostIdBytes || absl::StrContains(request_ids_, id))
      return;
    absl::StrAppend(&request_ids_, request_ids_.empty() ? "" : ",", id);
  }
  void CountAnswer() {
    if (--unanswered_ == 0) End(absl::OkStatus());
  }
  // Once no item is unanswered.
  void End(const absl::Status& status) { Finish(ToGrpc(status, request_ids_, context_)); }

  std::vector<std::string*> plaintexts;  // In the response, to be wiped once that has left.

 private:
  // 64 UUIDs and their commas: well within the 8 KiB of trailers that gRPC takes.
  static constexpr size_t kMostIdBytes = size_t{64} * 37;

  void OnCancel() override { stop_.request_stop(); }
  void OnDone() override {
    for (std::string* plaintext : plaintexts) WipeString(*plaintext);
    delete this;
  }

  Context& context_;
  std::stop_source stop_;
  CallOptions options_;
  std::atomic<int> unanswered_;
  std::mutex mutex_;  // Guards the next until the last answer.
  std::string request_ids_;
};

// Private operations hold no thread. The rest may wait for a key, on gRPC's pool.
class Service final
    : public Api::WithCallbackMethod_Sign<
          Api::WithCallbackMethod_Decrypt<Api::WithCallbackMethod_BlindSign<
              Api::WithCallbackMethod_BatchSign<Api::WithCallbackMethod_BatchDecrypt<
                  Api::WithCallbackMethod_BatchBlindSign<Api::Service>>>>>> {
 public:
  Service(Client& client, Metrics& metrics) : client_(client), metrics_(metrics) {}

 private:
  Reactor* Sign(Context* context, const v1::SignRequest* request,
                v1::SignResponse* response) override {
    return Merge(*context, *request, *response);
  }
  Reactor* Decrypt(Context* context, const v1::DecryptRequest* request,
                   v1::DecryptResponse* response) override {
    return Merge(*context, *request, *response);
  }
  Reactor* BlindSign(Context* context, const v1::BlindSignRequest* request,
                     v1::BlindSignResponse* response) override {
    return Merge(*context, *request, *response);
  }
  Reactor* BatchSign(Context* context, const v1::BatchSignRequest* request,
                     v1::BatchSignResponse* response) override {
    return MergeBatch(*context, *request, *response);
  }
  Reactor* BatchDecrypt(Context* context, const v1::BatchDecryptRequest* request,
                        v1::BatchDecryptResponse* response) override {
    return MergeBatch(*context, *request, *response);
  }
  Reactor* BatchBlindSign(Context* context, const v1::BatchBlindSignRequest* request,
                          v1::BatchBlindSignResponse* response) override {
    return MergeBatch(*context, *request, *response);
  }

  grpc::Status Verify(grpc::ServerContext* context, const v1::VerifyRequest* request,
                      v1::VerifyResponse* response) override {
    return ToGrpc(Compute(*request, *response), *context);
  }
  grpc::Status Encrypt(grpc::ServerContext* context, const v1::EncryptRequest* request,
                       v1::EncryptResponse* response) override {
    return ToGrpc(Compute(*request, *response), *context);
  }
  grpc::Status BatchVerify(grpc::ServerContext* context, const v1::BatchVerifyRequest* request,
                           v1::BatchVerifyResponse* response) override {
    return ToGrpc(ComputeBatch(*request, *response), *context);
  }
  grpc::Status BatchEncrypt(grpc::ServerContext* context, const v1::BatchEncryptRequest* request,
                            v1::BatchEncryptResponse* response) override {
    return ToGrpc(ComputeBatch(*request, *response), *context);
  }

  grpc::Status GetKey(grpc::ServerContext* context, const v1::GetKeyRequest* request,
                      v1::GetKeyResponse* response) override {
    const Time start = Clock().Now();
    // Callers ask again when they suspect a rotation, and keep the answer themselves.
    const auto key = client_.keys().Get(
        request->key(), 0, {.max_age = std::chrono::seconds(1), .takes_expired = false});
    if (key.ok()) *response->mutable_key() = **key;
    return Answered(key.status(), start, *context);
  }
  grpc::Status ListKeys(grpc::ServerContext* context, const v1::ListKeysRequest* request,
                        v1::ListKeysResponse* response) override {
    const Time start = Clock().Now();
    auto page = client_.connection().ListPage(*request);
    if (page.ok()) response->Swap(&*page);
    return Answered(page.status(), start, *context);
  }
  grpc::Status GetServerInfo(grpc::ServerContext* context,
                             const v1::GetServerInfoRequest* /*request*/,
                             v1::GetServerInfoResponse* response) override {
    const Time start = Clock().Now();
    const auto info = client_.connection().GetServerInfo();
    if (info.ok()) *response = *info;
    return Answered(info.status(), start, *context);
  }

  grpc::Status Answered(const absl::Status& status, Time start, grpc::ServerContext& context) {
    metrics_.Record(Protocol::kGrpc, Operation::kOther, status, start);
    return ToGrpc(status, context);
  }

  // Calls done(status) once `message` is filled.
  template <class Request, class Message, class Done>
  void Start(const Request& request, Message& message, MergedCall& call, Done done) {
    const auto fill = [&](Operation operation) {
      return [=, this, &message, &call, start = Clock().Now()](Result result) {
        const absl::Status status = result.status();
        metrics_.Record(Protocol::kGrpc, operation, status, start);
        call.NoteRequestId(result);
        Fill(std::move(result), message);
        done(status);
      };
    };
    if constexpr (std::same_as<Request, v1::SignRequest>) {
      client_.Sign(request, fill(Operation::kSign), call.options());
    } else if constexpr (std::same_as<Request, v1::DecryptRequest>) {
      call.plaintexts.push_back(message.mutable_plaintext());
      client_.Decrypt(request, fill(Operation::kDecrypt), call.options());
    } else {
      client_.BlindSign(request, fill(Operation::kBlindSign), call.options());
    }
  }

  Reactor* Merge(Context& context, const auto& request, auto& response) {
    auto* call = new MergedCall(context, 1);
    Start(request, response, *call, [call](const absl::Status& status) { call->End(status); });
    return call;
  }

  Reactor* MergeBatch(Context& context, const auto& batch, auto& response) {
    auto* call = new MergedCall(context, batch.requests_size());
    if (const absl::Status status = CheckBatchSize(batch.requests_size()); !status.ok()) {
      call->End(status);
      return call;
    }
    for (const auto& request : batch.requests()) {
      Start(request, *response.add_results(), *call,
            [call](const absl::Status& /*status*/) { call->CountAnswer(); });
    }
    return call;
  }

  template <class Request>
  absl::Status Compute(const Request& request, auto& message) {
    constexpr bool kVerifies = std::same_as<Request, v1::VerifyRequest>;
    const Time start = Clock().Now();
    Result result;
    if constexpr (kVerifies) {
      result = client_.Verify(request);
    } else {
      result = client_.Encrypt(request);
      WipeString(*const_cast<Request&>(request).mutable_plaintext());
    }
    absl::Status status = result.status();
    metrics_.Record(Protocol::kGrpc, kVerifies ? Operation::kVerify : Operation::kEncrypt, status,
                    start);
    Fill(std::move(result), message);
    return status;
  }

  absl::Status ComputeBatch(const auto& batch, auto& response) {
    absl::Status status = CheckBatchSize(batch.requests_size());
    for (int i = 0; status.ok() && i < batch.requests_size(); ++i) {
      // Or each item would wait for the server in turn.
      if (absl::Status own = Compute(batch.requests(i), *response.add_results()); IsTransient(own))
        status = own;
    }
    return status;
  }

  Client& client_;
  Metrics& metrics_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewSignerService(Client& client, Metrics& metrics) {
  return std::make_unique<Service>(client, metrics);
}

}  // namespace stampede::agent
