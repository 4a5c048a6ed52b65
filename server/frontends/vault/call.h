#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "proto/wire_limits.h"
#include "server/core/errors.h"
#include "server/core/signer.h"
#include "server/frontends/vault/exchange.h"
#include "server/frontends/vault/fields.h"
#include "server/frontends/vault/replies.h"

namespace stampede::vault {

// What a route knows of a call before its body.
struct Target {
  Exchange& exchange;
  const Signer& signer;
  // Runs a public operation, on threads that give way to all others.
  const std::function<void(absl::AnyInvocable<void()>)>& in_background;
  std::string key;
  std::string detail;  // The path's other part: a hash, a version or a kind of data key.
};

// A request, as both the port and the core see it.
template <class CoreRequest>
class Call : public Exchange::Handler, public CoreRequest {
 public:
  explicit Call(Target target) : target_(std::move(target)) {}

 protected:
  // Hands `items` to the signer. Without batch_input, `request` is the one item.
  virtual void OnRequest(Fields& request, std::span<const boost::json::value> items) = 0;

  const Target& target() const { return target_; }
  const Signer& signer() const { return target_.signer; }
  bool is_batch() const { return batch_ != nullptr; }
  // The memory that it holds.
  size_t request_bytes() const { return request_bytes_; }
  void Reject(const absl::Status& error) { signer().Reject(*this, error); }

  // Writes `data` from write(i), which adds item i's members to `reply`, or gives its error. An
  // error in a batch fails its item alone.
  template <class Write>
  absl::Status WriteItems(size_t count, const Write& write) {
    OpenData(reply);
    if (!is_batch()) {
      absl::Status status = write(0);
      CloseData(reply);
      return status;
    }
    reply.Open("batch_results", '[');
    size_t failed = 0;
    int worst = 0;
    for (size_t i = 0; i < count; ++i) {
      reply.Open("");
      if (absl::Status status = write(i); !status.ok()) {
        if (absl::IsPermissionDenied(status) || absl::IsCancelled(status) ||
            ReasonOf(status) == reason::kKeyNotFound.name)
          return status;
        reply.Text("error", status.message());
        worst = std::max(worst, StatusOf(status));
        ++failed;
      }
      reply.Text("reference", TextOf(Member((*batch_)[i], "reference"))).Close();
    }
    CloseData(reply.Close(']'));
    if (failed > 0 && partial_failure_)
      status_ = failed < count && *partial_failure_ != 0 ? *partial_failure_ : worst;
    return absl::OkStatus();
  }

  // As for encrypt and decrypt: a batch with a failed item has an error's status, or the one asked
  // for.
  void ShowFailuresInStatus(Fields& request) {
    const int64_t code = request.Number("partial_failure_response_code").value_or(0);
    // The others have no body.
    const bool usable = code == 0 || (code >= 200 && code < 600 && code != 204 && code != 304);
    if (!usable) request.Refuse("partial_failure_response_code is no status with a body");
    partial_failure_ = static_cast<int>(code);
  }

  void Finish(const absl::Status& status) override {
    target_.exchange.Answer(status.ok() ? reply.Take(status_) : Refusal(status));
  }
  virtual Reply Refusal(const absl::Status& error) const {
    return too_large_ ? ErrorReply(413, error.message()) : ErrorReply(error);
  }

  JsonWriter reply;

 private:
  static constexpr size_t kMaxValues = size_t{16} * kMaxBatchItems, kBytesOfAValue = 96;

  void Read() final { target_.exchange.ReadBody(); }

  void OnNoBody(bool too_large) final {
    too_large_ = too_large;
    signer().Reject(
        *this,
        Error(reason::kMalformedRequest,
              too_large ? "the body exceeds the limit of 4 MiB" : "the body is cut short"),
        /*arrived=*/too_large);
  }

  void OnBody(std::string_view body) final {
    // A tiny value takes many times its text, so this bounds their count before any is made.
    const size_t values =
        std::ranges::count_if(body, [](char c) { return c == ',' || c == '[' || c == '{'; });
    if (values > kMaxValues) {
      return Reject(Error(reason::kMalformedRequest, "the body has over ", kMaxValues,
                          " commas and brackets; a batch has up to ", kMaxBatchItems, " items"));
    }
    request_bytes_ = 3 * body.size() + values * kBytesOfAValue;  // As read, parsed and decoded.
    const boost::json::value& json = json_.emplace(ParseSecretJson(body.empty() ? "{}" : body));
    Fields request(json);
    std::span<const boost::json::value> items(&json, 1);
    if (const boost::json::value* batch = request.Find("batch_input")) {
      batch_ = batch->if_array();
      if (batch_ == nullptr || batch_->empty() || batch_->size() > kMaxBatchItems) {
        request.Refuse("batch_input must be a list of 1 to ", kMaxBatchItems, " items");
      } else {
        items = {batch_->data(), batch_->size()};
      }
    }
    request.status().ok() ? OnRequest(request, items) : Reject(request.status());
  }

  const Target target_;
  std::optional<boost::json::value> json_;
  const boost::json::array* batch_ = nullptr;
  size_t request_bytes_ = 0;
  bool too_large_ = false;
  std::optional<int> partial_failure_;
  int status_ = 200;
};

// A call that uses private keys.
template <class Operation>
class PrivateCall : public Call<OperationRequest<Operation>> {
 public:
  using Call<OperationRequest<Operation>>::Call;

 private:
  bool cancelled() const final { return this->target().exchange.caller_left(); }

  // In base64, with its members' names or an error. The echoed references were in the body.
  absl::StatusOr<size_t> MeasureReply(std::span<const ItemResult> results) final {
    size_t size = this->request_bytes();
    for (const ItemResult& result : results) size += 2 * result.max_output_size + 256;
    return size;
  }
};

// A call that uses one key's public half, which takes the right to `get` it.
class PublicCall : public Call<Request> {
 public:
  using Call::Call;

 protected:
  // Writes the reply.
  using Answer = absl::AnyInvocable<absl::Status(const KeySet&, const StoredKey&)>;

  void Inform(Answer answer) {
    signer().Inform(*this, request_bytes(), [&](const KeySet& keys) -> absl::StatusOr<size_t> {
      absl::Status status = signer().gate().Require(caller(), Permission::kGet, target().key);
      const absl::StatusOr<const StoredKey*> key = status.ok() ? keys.Find(target().key) : status;
      status = key.ok() ? answer(keys, **key) : key.status();
      if (!status.ok()) return status;
      return reply.size();
    });
  }

  // For an answer that takes so many public operations.
  void InformLater(size_t operations, Answer answer) {
    Signer::Postpone(*this, request_bytes() + operations * 2 * kMaxModulusSize);
    target().in_background(
        [this, answer = std::move(answer)]() mutable { Inform(std::move(answer)); });
  }
};

// An error once the caller has gone, so that the rest of a batch is spared.
inline absl::Status CheckCallerWaits(const Target& target) {
  if (!target.exchange.caller_left()) return absl::OkStatus();
  return Error(reason::kCallerLeft, "the call was cancelled");
}

// Gives the call to its exchange, and then to the core.
template <class RoutesCall, Method kMethod>
void Begin(Target target) {
  Exchange& exchange = target.exchange;
  const Signer& signer = target.signer;
  auto* call = new RoutesCall(std::move(target));
  exchange.handler.reset(call);
  exchange.head.headers.method = kMethod;
  signer.Admit(*call, std::move(exchange.head.headers));
}

// The routes, in signing.cc, encryption.cc and descriptions.cc.
void Sign(Target target);
void Verify(Target target);
void Encrypt(Target target);
void Decrypt(Target target);
void Rewrap(Target target);
void MakeDataKey(Target target);
void ReadKey(Target target);
void ExportPublicKey(Target target);
void ListKeys(Target target);
void LookUpToken(Target target);

}  // namespace stampede::vault
