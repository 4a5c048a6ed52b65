#include "client/connection.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "client/errors.h"

namespace stampede {
namespace {

constexpr int kKeysPerPage = 1000;

constexpr char kRetries[] = R"({"methodConfig": [{"name": [{}], "retryPolicy": {
  "retryableStatusCodes": ["UNAVAILABLE", "RESOURCE_EXHAUSTED", "CANCELLED", "INTERNAL", "UNKNOWN"],
  "maxAttempts": 5, "initialBackoff": "0.025s", "backoffMultiplier": 2, "maxBackoff": "1s"}}]})";

std::shared_ptr<grpc::Channel> NewRetryingChannel(const Endpoint& endpoint) {
  grpc::ChannelArguments arguments;
  arguments.SetServiceConfigJSON(kRetries);
  return endpoint.NewBalancedChannel(arguments);
}

}  // namespace

Connection::Connection(Endpoint endpoint)
    : endpoint_(std::move(endpoint)),
      stub_(v1::SignerService::NewStub(NewRetryingChannel(endpoint_))) {}

template <class Request, class Response>
absl::StatusOr<Response> Connection::Call(grpc::Status (Stub::*method)(grpc::ClientContext*,
                                                                       const Request&, Response*),
                                          const Request& request,
                                          std::optional<absl::Duration> timeout) const {
  grpc::ClientContext context;
  endpoint_.PrepareCall(context, timeout.value_or(endpoint_.options().timeout));
  Response response;
  const grpc::Status status = (*stub_.*method)(&context, request, &response);
  if (!status.ok()) return CallError(status, context, endpoint_.options());
  return response;
}

absl::StatusOr<v1::Key> Connection::GetKey(const std::string& name,
                                           std::optional<absl::Duration> timeout) const {
  v1::GetKeyRequest request;
  request.set_key(name);
  absl::StatusOr<v1::GetKeyResponse> response = Call(&Stub::GetKey, request, timeout);
  if (!response.ok()) return response.status();
  return std::move(*response->mutable_key());
}

absl::StatusOr<std::vector<v1::Key>> Connection::ListKeys(
    std::optional<absl::Duration> timeout) const {
  std::vector<v1::Key> keys;
  v1::ListKeysRequest request;
  request.set_page_size(kKeysPerPage);
  do {
    absl::StatusOr<v1::ListKeysResponse> page = Call(&Stub::ListKeys, request, timeout);
    if (!page.ok()) return page.status();
    std::ranges::move(*page->mutable_keys(), std::back_inserter(keys));
    request.set_page_token(page->next_page_token());
  } while (!request.page_token().empty());
  return keys;
}

absl::StatusOr<v1::ListKeysResponse> Connection::ListPage(
    const v1::ListKeysRequest& request) const {
  return Call(&Stub::ListKeys, request);
}

absl::StatusOr<v1::GetServerInfoResponse> Connection::GetServerInfo(
    std::optional<absl::Duration> timeout) const {
  return Call(&Stub::GetServerInfo, v1::GetServerInfoRequest(), timeout);
}

}  // namespace stampede
