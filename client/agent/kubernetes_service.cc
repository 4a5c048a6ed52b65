#include "client/agent/kubernetes_service.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <set>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/library/signer.h"
#include "client/wire.h"
#include "kubernetes/external_jwt.grpc.pb.h"
#include "rsa/public_key_encoding.h"

namespace stampede::agent {
namespace {

namespace kubernetes = ::v1;
using namespace std::chrono_literals;

// What kube-apiserver gives by itself to pods that never reread their tokens.
constexpr std::chrono::seconds kLongestToken = std::chrono::days(365);
// How long a disabled version's tokens may still pass.
constexpr std::chrono::seconds kRefreshInterval(10);

std::string Sha256(std::string_view text) {
  DigestBuffer buffer;
  return std::string(AsText(Digest(Hash::kSha256, AsBytes(text), buffer)));
}

// Kubernetes's own, so that the tokens of an imported key stay valid.
std::string KeyIdOf(const v1::KeyVersion& version) {
  return absl::WebSafeBase64Escape(Sha256(version.public_key()));
}

class Service final : public kubernetes::ExternalJWTSigner::Service {
 public:
  Service(Client& client, std::string key, Metrics& metrics)
      : client_(client), key_(std::move(key)), metrics_(metrics) {}

 private:
  grpc::Status Metadata(grpc::ServerContext* /*context*/,
                        const kubernetes::MetadataRequest* /*request*/,
                        kubernetes::MetadataResponse* response) override {
    response->set_max_token_expiration_seconds(kLongestToken.count());
    return grpc::Status::OK;
  }

  grpc::Status FetchKeys(grpc::ServerContext* /*context*/,
                         const kubernetes::FetchKeysRequest* /*request*/,
                         kubernetes::FetchKeysResponse* response) override {
    const Time start = Clock().Now();
    return Answered(Operation::kOther, ListVersions(*response), start);
  }

  grpc::Status Sign(grpc::ServerContext* context, const kubernetes::SignJWTRequest* request,
                    kubernetes::SignJWTResponse* response) override {
    const Time start = Clock().Now();
    const absl::Time deadline =
        std::min(absl::FromChrono(context->deadline()),
                 absl::Now() + client_.connection().endpoint().options().timeout);
    absl::Status status = SignWithPrimary(request->claims(), deadline, *response);
    // That has dropped a primary which was out of date.
    if (absl::IsFailedPrecondition(status) || absl::IsNotFound(status)) {
      status = SignWithPrimary(request->claims(), deadline, *response);
    }
    return Answered(Operation::kSign, status, start);
  }

  absl::Status ListVersions(kubernetes::FetchKeysResponse& response) {
    const auto key = client_.keys().Get(key_, 0, {.max_age = 1s, .takes_expired = false});
    if (!key.ok()) return key.status();
    if ((*key)->purpose() != v1::PURPOSE_SIGN) {
      return absl::FailedPreconditionError(absl::StrCat("key ", key_, " does not sign"));
    }
    std::set<std::string_view> listed;
    for (const v1::KeyVersion& version : (*key)->versions()) {
      std::optional<PssRestrictions> pss;  // Such a key has never made an RS256 token.
      if (version.state() != v1::KEY_STATE_ENABLED || !listed.insert(version.kid()).second ||
          !FromSubjectPublicKeyInfo(AsBytes(version.public_key()), &pss).ok() || pss) {
        continue;
      }
      kubernetes::Key& entry = *response.add_keys();
      entry.set_key_id(KeyIdOf(version));
      entry.set_key(version.public_key());
    }
    response.mutable_data_timestamp()->set_seconds(absl::ToUnixSeconds(absl::Now()));
    response.set_refresh_hint_seconds(kRefreshInterval.count());
    return absl::OkStatus();
  }

  absl::Status SignWithPrimary(const std::string& claims, absl::Time deadline,
                               kubernetes::SignJWTResponse& response) {
    const absl::StatusOr<Signer> signer = Signer::Pin(client_, key_);
    if (!signer.ok()) return signer.status();
    response.set_header(absl::WebSafeBase64Escape(absl::StrCat(
        R"({"alg":"RS256","kid":")", KeyIdOf(signer->version()), R"(","typ":"JWT"})")));
    v1::SignRequest request;
    request.set_padding(v1::PADDING_PKCS1_V15);
    request.set_hash(v1::HASH_SHA256);
    request.set_digest(Sha256(absl::StrCat(response.header(), ".", claims)));
    const Result signature = signer->Sign(request, {.timeout = deadline - absl::Now()});
    if (signature.ok()) response.set_signature(absl::WebSafeBase64Escape(signature->bytes));
    return signature.status();
  }

  grpc::Status Answered(Operation operation, const absl::Status& status, Time start) {
    metrics_.Record(Protocol::kKubernetes, operation, status, start);
    LOG_IF_EVERY_N_SEC(WARNING, !status.ok(), 1) << "Refused Kubernetes: " << status.message();
    return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
  }

  Client& client_;
  const std::string key_;
  Metrics& metrics_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewKubernetesService(Client& client, std::string key,
                                                    Metrics& metrics) {
  return std::make_unique<Service>(client, std::move(key), metrics);
}

}  // namespace stampede::agent
