#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <utility>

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
  Fields FieldsOf(const boost::json::value& item) { return {item, decoded_}; }
  void Reject(const absl::Status& error) { signer().Reject(*this, error); }

  // Writes `data` from write(i), which adds item i's members to `reply`, or gives its error. An
  // error in a batch fails its item alone.
  template <class Write>
  absl::Status WriteItems(size_t count, const Write& write) {
    OpenData(reply, this->id());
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
        if (absl::IsPermissionDenied(status) || ReasonOf(status) == reason::kKeyNotFound.name) {
          return status;
        }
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
    Reply answer = status.ok() ? reply.Take(status_) : Refusal(status);
    answer.request_id = this->id();
    if (const auto wait = RetryAfterOf(status)) {
      absl::StrAppend(&answer.headers,
                      "Retry-After: ", std::chrono::ceil<std::chrono::seconds>(*wait).count(),
                      "\r\n");
    }
    target_.exchange.Answer(std::move(answer));
  }
  virtual Reply Refusal(const absl::Status& error) const {
    return too_large_ ? ErrorReply(413, error.message()) : ErrorReply(error);
  }

  JsonWriter reply;

 private:
  static constexpr size_t kMaxValues = size_t{16} * kMaxBatchItems, kBytesOfAValue = 96;

  void Read() final { target_.exchange.ReadBody(); }
  bool cancelled() const final { return target_.exchange.caller_left(); }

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
    const boost::json::value& json =
        json_.emplace(ParseSecretJson(body.empty() ? "{}" : body, JsonDialect::kStrict));
    decoded_.reserve(body.size());
    Fields request = FieldsOf(json);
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
  SecretBytes decoded_;
  size_t request_bytes_ = 0;
  bool too_large_ = false;
  std::optional<int> partial_failure_;
  int status_ = 200;
};

// A call that uses a key.
template <class Operation>
class OperationCall : public Call<OperationRequest<Operation>> {
 public:
  using Call<OperationRequest<Operation>>::Call;

 protected:
  // Submits what read(fields, item) makes of each input. An item fails with its fields.
  template <class Read>
  void SubmitItems(const Fields& request, std::span<const boost::json::value> inputs, Read read) {
    if (!request.status().ok()) return this->Reject(request.status());
    this->items.reserve(inputs.size());
    this->results.reserve(inputs.size());
    for (const boost::json::value& input : inputs) {
      Fields fields = this->FieldsOf(input);
      typename Operation::Item& item = this->items.emplace_back();
      read(fields, item);
      item.key = this->target().key;
      this->results.push_back({.status = fields.status()});
    }
    this->signer().Submit(*this, this->request_bytes());
  }

 private:
  static constexpr size_t kEnvelopeBytes = 256, kBytesAroundAnOutput = 64;

  // Also makes the room. The references that it echoes were counted with the body.
  absl::StatusOr<size_t> MeasureReply(std::span<const ItemResult> results) final {
    size_t size = kEnvelopeBytes;
    for (const ItemResult& result : results) {
      size +=
          kBytesAroundAnOutput + result.max_output_size * 4 / 3 + result.status.message().size();
    }
    this->reply.Reserve(size);
    return size;
  }
};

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
