#pragma once

#include <grpc/grpc_security.h>
#include <grpc/support/time.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/status.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "base/secret_bytes.h"
#include "batching/job.h"
#include "proto/wire_limits.h"
#include "server/byte_budget.h"
#include "server/errors.h"
#include "server/metrics.h"

namespace stampede {

// gRPC's side of one call. Valid until Finish.
class Exchange {
 public:
  // Ends the call. `reply` is null unless the status is OK, and may be emptied.
  using Send = std::function<void(const grpc::Status& status, grpc::ByteBuffer* reply)>;

  Exchange(Method method, grpc::CallbackServerContext* context, const grpc::ByteBuffer& request,
           Send send, Metrics& metrics)
      : method_(method), context_(context), send_(std::move(send)), metrics_(metrics) {
    // Both fail if there is no message, which then reads as an empty one.
    if (!request.TrySingleSlice(&request_).ok()) request.DumpToSingleSlice(&request_);
  }

  ByteView request() const { return {request_.begin(), request_.size()}; }
  bool cancelled() const { return context_->IsCancelled(); }
  grpc::CallbackServerContext& context() const { return *context_; }
  const char* method_name() const { return kMethodNames[static_cast<int>(method_)]; }

  // Before the four below. Each identity is a caller, or without access rules each connection.
  void Identify(const std::string& identity) {
    caller_ = identity.empty() ? Connection() : std::hash<std::string>()(identity);
  }
  CallerId caller() const { return caller_; }
  bool MayFit(const ByteBudget& budget) const { return budget.MayHaveRoom(caller_, Weight(0)); }
  bool Fits(const ByteBudget& budget, size_t reply_bytes) const {
    return budget.HasRoom(caller_, Weight(reply_bytes));
  }
  // Counts the call in `budget` until gRPC has sent the reply, or dropped it.
  void Charge(ByteBudget& budget, size_t reply_bytes) {
    lease_.emplace(budget, caller_, Weight(reply_bytes));
  }

  Time deadline() const {
    constexpr int64_t kForeverSeconds = 1'000'000;  // Far from overflowing a Time.
    const gpr_timespec left = gpr_convert_clock_type(context_->raw_deadline(), GPR_TIMESPAN);
    if (left.tv_sec > kForeverSeconds) return Time::max();
    return start_ + std::chrono::seconds(left.tv_sec) + std::chrono::nanoseconds(left.tv_nsec);
  }

  void Finish(absl::StatusOr<SecretBytes> reply) {
    metrics_.RecordCall(method_, reply.status().code(), Clock().Now() - start_);
    if (!reply.ok()) return FailUncounted(reply.status());
    // gRPC sends these very bytes, and they are wiped when it lets go of them.
    auto* unsent = new Unsent{std::move(lease_), *std::move(reply)};
    const grpc::Slice slice(
        unsent->bytes.data(), unsent->bytes.size(),
        [](void* owner) { delete static_cast<Unsent*>(owner); }, unsent);
    grpc::ByteBuffer buffer(&slice, 1);
    send_(grpc::Status::OK, &buffer);
  }

  // In place of Finish, for a call that gRPC may have ended already.
  void FailUncounted(const absl::Status& error) {
    context_->AddTrailingMetadata(std::string(kReasonTrailer), ReasonOf(error));
    send_({static_cast<grpc::StatusCode>(error.code()), std::string(error.message())}, nullptr);
  }

 private:
  struct Unsent {
    std::optional<ByteBudget::Lease> lease;
    SecretBytes bytes;
  };

  int64_t Weight(size_t reply_bytes) const {
    constexpr int64_t kOverhead = 4 << 10;  // So that the number of tiny calls is bounded too.
    return static_cast<int64_t>(request_.size() + reply_bytes) + kOverhead;
  }

  // Every connection, a plaintext one too, has an authentication context of its own. The peer's
  // address would not do: all clients of a Unix socket have the same.
  CallerId Connection() const {
    grpc_auth_context* connection = grpc_call_auth_context(context_->c_call());
    const auto id = reinterpret_cast<uintptr_t>(connection);
    grpc_auth_context_release(connection);
    return id;
  }

  const Time start_ = Clock().Now();
  const Method method_;
  grpc::CallbackServerContext* const context_;
  Send send_;
  grpc::Slice request_;
  Metrics& metrics_;
  CallerId caller_ = 0;
  std::optional<ByteBudget::Lease> lease_;
};

}  // namespace stampede
