#include "client/library/client.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/blocking_counter.h"
#include "absl/synchronization/notification.h"
#include "client/library/lane.h"
#include "client/library/public_operations.h"
#include "proto/wire_limits.h"

namespace stampede {
namespace {

using Clock = std::chrono::steady_clock;

// More than any valid item, and little enough that one cannot fail the call that it is merged into.
constexpr size_t kMaxItemBytes = 2 * kMaxMessageBytes;
// A thread gives one lane this many items in a row, so that they leave together.
constexpr size_t kRun = 256;
constexpr absl::Duration kLongestTimeout = absl::Hours(24 * 365);

// As field 1 of a batch.
std::string Serialize(const google::protobuf::MessageLite& request) {
  using google::protobuf::io::CodedOutputStream;
  const size_t size = request.ByteSizeLong();
  std::string bytes(1 + CodedOutputStream::VarintSize64(size) + size, '\x0a');
  auto* body = reinterpret_cast<uint8_t*>(&bytes[1]);
  std::ignore =
      request.SerializeWithCachedSizesToArray(CodedOutputStream::WriteVarint64ToArray(size, body));
  return bytes;
}

absl::Status WouldDeadlock() {
  return absl::FailedPreconditionError("a callback cannot make a blocking call");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Client>> Client::Create(ClientOptions options) {
  if (options.lanes < 1 || options.max_queued < 2 * options.lanes ||
      std::min(options.max_attempts, options.max_lookup_attempts) < 1) {
    return absl::InvalidArgumentError(
        "lanes and both numbers of attempts must be positive, and max_queued at least twice lanes");
  }
  absl::StatusOr<Endpoint> endpoint = Endpoint::Create(options.connection);
  if (!endpoint.ok()) return endpoint.status();
  return std::unique_ptr<Client>(new Client(std::move(options), *std::move(endpoint)));
}

Client::Client(ClientOptions options, Endpoint endpoint)
    : options_(std::move(options)),
      connection_(std::move(endpoint),
                  std::min(options_.max_attempts, options_.max_lookup_attempts)),
      keys_(connection_, options_.key_lifetime),
      lanes_(options_.lanes) {
  for (auto& lane : lanes_) {
    lane = std::make_unique<Lane>(connection_.endpoint(), options_.max_attempts);
  }
}

Client::~Client() {
  // One lane's last callbacks may submit to another.
  for (const auto& lane : lanes_) lane->Close();
}

Item Client::NewItem(Item::Method method, const google::protobuf::MessageLite& request,
                     Callback done, const CallOptions& options) const {
  const absl::Duration timeout = std::clamp(options.timeout.value_or(options_.connection.timeout),
                                            absl::ZeroDuration(), kLongestTimeout);
  return {.method = method,
          .request = Serialize(request),
          .deadline = Clock::now() + absl::ToChronoNanoseconds(timeout),
          .stop = options.stop,
          .done = std::move(done)};
}

bool Client::TrySubmit(Item& item, int max_queued) {
  if (item.stop.stop_requested()) {
    std::move(item.done)(absl::CancelledError("the caller cancelled"));
    return true;
  }
  if (item.request.size() > kMaxItemBytes) {
    std::move(item.done)(
        ErrorWithReason(absl::StatusCode::kInvalidArgument,
                        item.method == Item::kSign ? "MESSAGE_TOO_LONG" : "MALFORMED_REQUEST",
                        absl::StrCat("the request has ", item.request.size(),
                                     " bytes; a message or a label may have ", kMaxMessageBytes)));
    return true;
  }
  const int max_slots = max_queued / options_.lanes;
  if (std::ranges::any_of(lanes_, [&](auto& lane) { return lane->TryReplace(item, max_slots); })) {
    return true;
  }
  static std::atomic<size_t> threads = 0;
  thread_local size_t submitted = threads++ * kRun;
  const size_t first = submitted++ / kRun;
  for (size_t i = first; i < first + lanes_.size(); ++i) {
    if (lanes_[i % lanes_.size()]->TrySubmit(item, max_slots)) return true;
  }
  return false;
}

void Client::Submit(Item item) {
  if (TrySubmit(item, options_.max_queued)) return;
  std::move(item.done)(ErrorWithReason(absl::StatusCode::kResourceExhausted, "CLIENT_QUEUE_FULL",
                                       "the client's queue is full, or the client is closing"));
}

Result Client::Await(Item item) {
  if (Lane::IsCurrentThread()) return WouldDeadlock();
  Result result;
  absl::Notification answered;
  item.done = [&](Result answer) {
    result = std::move(answer);
    answered.Notify();
  };
  Submit(std::move(item));
  answered.WaitForNotification();
  return result;
}

template <class Request>
std::vector<Result> Client::AwaitMany(Item::Method method, std::span<const Request> requests,
                                      const CallOptions& options) {
  std::vector<Result> results(requests.size(), WouldDeadlock());
  if (Lane::IsCurrentThread()) return results;
  absl::BlockingCounter unanswered(static_cast<int>(requests.size()));
  Clock::time_point deadline = Clock::time_point::max();
  for (size_t i = 0; i < requests.size(); ++i) {
    const auto done = [&unanswered, &result = results[i]](Result answer) {
      result = std::move(answer);
      unanswered.DecrementCount();
    };
    Item item = NewItem(method, requests[i], done, options);
    item.deadline = deadline = std::min(deadline, item.deadline);
    while (!TrySubmit(item, options_.max_queued / 2)) {
      if (Clock::now() >= deadline) {
        done(NoAnswerError(options_.connection));
        break;
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
  unanswered.Wait();
  return results;
}

void Client::Sign(const v1::SignRequest& request, Callback done, const CallOptions& options) {
  Submit(NewItem(Item::kSign, request, std::move(done), options));
}

void Client::Decrypt(const v1::DecryptRequest& request, Callback done, const CallOptions& options) {
  Submit(NewItem(Item::kDecrypt, request, std::move(done), options));
}

void Client::BlindSign(const v1::BlindSignRequest& request, Callback done,
                       const CallOptions& options) {
  Submit(NewItem(Item::kBlindSign, request, std::move(done), options));
}

Result Client::Sign(const v1::SignRequest& request, const CallOptions& options) {
  return Await(NewItem(Item::kSign, request, nullptr, options));
}

Result Client::Decrypt(const v1::DecryptRequest& request, const CallOptions& options) {
  return Await(NewItem(Item::kDecrypt, request, nullptr, options));
}

Result Client::BlindSign(const v1::BlindSignRequest& request, const CallOptions& options) {
  return Await(NewItem(Item::kBlindSign, request, nullptr, options));
}

Result Client::Verify(const v1::VerifyRequest& request, std::optional<absl::Duration> timeout) {
  return VerifyLocally(keys_, request, timeout);
}

Result Client::Encrypt(const v1::EncryptRequest& request, std::optional<absl::Duration> timeout) {
  return EncryptLocally(keys_, request, timeout);
}

std::vector<Result> Client::SignMany(std::span<const v1::SignRequest> requests,
                                     const CallOptions& options) {
  return AwaitMany(Item::kSign, requests, options);
}

std::vector<Result> Client::DecryptMany(std::span<const v1::DecryptRequest> requests,
                                        const CallOptions& options) {
  return AwaitMany(Item::kDecrypt, requests, options);
}

std::vector<Result> Client::BlindSignMany(std::span<const v1::BlindSignRequest> requests,
                                          const CallOptions& options) {
  return AwaitMany(Item::kBlindSign, requests, options);
}

}  // namespace stampede
