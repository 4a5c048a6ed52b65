#include "client/connection.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/random/random.h"
#include "absl/time/clock.h"
#include "client/errors.h"

namespace stampede {
namespace {

constexpr int kKeysPerPage = 1000;

// Returns a function that says how much of `timeout` is left.
auto Countdown(absl::Duration timeout) {
  return [timeout, start = RetryPolicy::Clock::now()] {
    return timeout - absl::FromChrono(RetryPolicy::Clock::now() - start);
  };
}

}  // namespace

Connection::Connection(Endpoint endpoint, int max_attempts)
    : endpoint_(std::move(endpoint)), max_attempts_(max_attempts), replicas_(endpoint_) {}

template <class Request, class Response>
absl::StatusOr<Response> Connection::Call(
    grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
    const Request& request, std::optional<absl::Duration> timeout, int max_attempts) const {
  const auto remaining = Countdown(timeout.value_or(endpoint_.options().timeout));
  const RetryPolicy retries(std::min(max_attempts, max_attempts_));
  for (Attempts attempts;;) {
    grpc::ClientContext context;
    const Replicas::Route route = replicas_.Begin(context, remaining());
    Response response;
    const grpc::Status status = (Stub(route.channel).*method)(&context, request, &response);
    const auto [error, renewed] = replicas_.End(route, status, context);
    if (error.ok()) return response;
    const auto backoff = retries.Backoff(error, /*replica=*/0, attempts, renewed);
    if (!backoff || IsMiss(error)) return attempts.Verdict(error);
    const absl::Duration pause =
        absl::FromChrono(Pause(error, *backoff, absl::Uniform(absl::InsecureBitGen(), 0.0, 1.0)));
    if (pause >= remaining()) return attempts.Verdict(error);
    absl::SleepFor(pause);
  }
}

absl::StatusOr<v1::Key> Connection::GetKey(const std::string& name,
                                           std::optional<absl::Duration> timeout,
                                           int max_attempts) const {
  v1::GetKeyRequest request;
  request.set_key(name);
  absl::StatusOr<v1::GetKeyResponse> response = Call(&Stub::GetKey, request, timeout, max_attempts);
  if (!response.ok()) return response.status();
  return std::move(*response->mutable_key());
}

absl::StatusOr<std::vector<v1::Key>> Connection::ListKeys(
    std::optional<absl::Duration> timeout) const {
  const auto remaining = Countdown(timeout.value_or(endpoint_.options().timeout));
  std::vector<v1::Key> keys;
  v1::ListKeysRequest request;
  request.set_page_size(kKeysPerPage);
  do {
    absl::StatusOr<v1::ListKeysResponse> page = Call(&Stub::ListKeys, request, remaining());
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
