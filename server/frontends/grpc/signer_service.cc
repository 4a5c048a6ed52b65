#include "server/frontends/grpc/signer_service.h"

#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "proto/wire_limits.h"
#include "server/core/errors.h"
#include "server/core/operations.h"
#include "server/core/public_operations.h"
#include "server/frontends/grpc/credentials.h"
#include "server/frontends/grpc/descriptions.h"
#include "server/frontends/grpc/wire.h"

namespace stampede {
namespace {

// A batch is worth a core of its own, and a single call is not worth waking one.
constexpr int kBatchOffers = 4, kSingleOffers = 16;

struct Route {
  Backend backend;
  Listener& listener;
  Method method;
  Shape shape = IsBatch(method) ? Shape::kBatch : Shape::kSingle;
};

// A call of the signer, as both gRPC and the core see it.
template <class CoreRequest>
class SignerCall : public Call, public CoreRequest {
 public:
  explicit SignerCall(const Route& route) : route_(route) {}

 protected:
  // Hands message() to the signer.
  virtual void OnRequest() = 0;

  const Backend& backend() const { return route_.backend; }
  const Signer& signer() const { return route_.backend.signer; }
  Shape shape() const { return route_.shape; }

  SecretBytes reply;

 private:
  void OnHeaders() final {
    std::string peer = context().peer();
    const std::optional<uid_t> user = UserOf(peer, signer().gate(), route_.listener);
    signer().Admit(*this, {.method = route_.method,
                           .credentials = CredentialsOf(context()),
                           .connection = ConnectionOf(context()),
                           .peer = std::move(peer),
                           .user = user,
                           .deadline = deadline(),
                           .trace = {Header("traceparent"), Header("tracestate")}});
  }

  std::string_view Header(const char* name) {
    const auto found = context().client_metadata().find(name);
    if (found == context().client_metadata().end()) return {};
    return {found->second.data(), found->second.size()};
  }

  void Read() final {
    // The listener has vouched for a known user already.
    if (!this->caller().user) route_.listener.Vouch(ListenersPeer(this->caller().peer));
    StartRead();
  }

  void OnRead(bool has_message) final {
    if (has_message) return OnRequest();
    signer().Reject(*this, MissingRequest(shape()), /*arrived=*/false);
  }

  void Finish(const absl::Status& status) final {
    context().AddTrailingMetadata(std::string(kRequestIdTrailer), std::string(this->id()));
    status.ok() ? EndWithReply(std::move(reply)) : EndWithError(status);
  }

  bool cancelled() const final { return closed(); }

  const Route route_;
};

template <class Operation>
class OperationCall final : public SignerCall<OperationRequest<Operation>> {
 public:
  using SignerCall<OperationRequest<Operation>>::SignerCall;

 private:
  void OnRequest() override {
    const absl::Status status =
        DecodeRequest(this->shape(), this->message(), this->items, this->results);
    if (!status.ok()) return this->signer().Reject(*this, status);
    this->signer().Submit(*this, this->message().size());
  }

  absl::StatusOr<size_t> MeasureReply(std::span<const ItemResult> results) override {
    return MaxReplySize(results);
  }

  absl::Status WriteReply(std::span<const ItemResult> results) override {
    return EncodeReply(this->shape(), results, this->reply);
  }
};

// A call that only asks about the keys or the server. These use generated messages.
template <class Question, class Answer>
class QuestionCall final : public SignerCall<Request> {
 public:
  using SignerCall::SignerCall;

 private:
  void OnRequest() override {
    signer().Inform(*this, message().size(), [this](const KeySet& keys) -> absl::StatusOr<size_t> {
      Question question;
      if (!question.ParseFromString(AsText(message()))) {
        return Error(reason::kMalformedRequest, "the request is not a well-formed ",
                     question.GetTypeName());
      }
      Answer answer;
      const Inquiry inquiry = {signer().gate(), caller(), keys, backend().engines,
                               backend().dispatcher};
      if (absl::Status status = Describe(inquiry, question, answer); !status.ok()) return status;
      const size_t size = answer.ByteSizeLong();
      if (size > kMaxReplyBytes) {
        return Error(reason::kReplyTooLarge, "the reply has ", size, " bytes; the limit is ",
                     kMaxReplyBytes);
      }
      reply.resize(size);
      CHECK(answer.SerializeToArray(reply.data(), static_cast<int>(size)));
      return size;
    });
  }
};

template <class MethodsCall>
void Add(StreamService& service, const Route& route) {
  service.Add(absl::StrCat("/", kSignerServiceName, "/", MethodName(route.method)),
              IsBatch(route.method) ? kBatchOffers : kSingleOffers,
              [route] { return new MethodsCall(route); });
}

}  // namespace

std::unique_ptr<StreamService> NewSignerService(const Backend& backend, Listener& listener) {
  using enum Method;
  auto service = std::make_unique<StreamService>();
  const auto route = [&](Method method) { return Route{backend, listener, method}; };
  Add<OperationCall<SignOperation>>(*service, route(kSign));
  Add<OperationCall<SignOperation>>(*service, route(kBatchSign));
  Add<OperationCall<DecryptOperation>>(*service, route(kDecrypt));
  Add<OperationCall<DecryptOperation>>(*service, route(kBatchDecrypt));
  Add<OperationCall<BlindSignOperation>>(*service, route(kBlindSign));
  Add<OperationCall<BlindSignOperation>>(*service, route(kBatchBlindSign));
  Add<OperationCall<VerifyOperation>>(*service, route(kVerify));
  Add<OperationCall<VerifyOperation>>(*service, route(kBatchVerify));
  Add<OperationCall<EncryptOperation>>(*service, route(kEncrypt));
  Add<OperationCall<EncryptOperation>>(*service, route(kBatchEncrypt));
  Add<QuestionCall<v1::GetKeyRequest, v1::GetKeyResponse>>(*service, route(kGetKey));
  Add<QuestionCall<v1::ListKeysRequest, v1::ListKeysResponse>>(*service, route(kListKeys));
  Add<QuestionCall<v1::GetServerInfoRequest, v1::GetServerInfoResponse>>(*service,
                                                                         route(kGetServerInfo));
  return service;
}

}  // namespace stampede
