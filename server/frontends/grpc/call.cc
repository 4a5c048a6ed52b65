#include "server/frontends/grpc/call.h"

#include <grpc/support/time.h>
#include <grpcpp/impl/rpc_service_method.h>

#include <chrono>
#include <utility>

#include "proto/wire_limits.h"
#include "server/core/errors.h"

namespace stampede {
namespace {

// gRPC sends these very bytes, and they are wiped when it lets go of them.
grpc::ByteBuffer Lend(SecretBytes bytes) {
  auto* owner = new SecretBytes(std::move(bytes));
  const grpc::Slice slice(
      owner->data(), owner->size(), [](void* lent) { delete static_cast<SecretBytes*>(lent); },
      owner);
  return {&slice, 1};
}

}  // namespace

void Call::RunEvents(grpc::CompletionQueue& queue) {
  void* tag = nullptr;
  bool ok = false;
  const auto run = [&] {
    const Event& event = *static_cast<Event*>(tag);
    event.run(*event.call, ok);
    event.call->Release();
  };
  // An event that another one brings about, such as the read of a request that came with its
  // headers, then runs next on this thread and wakes no other.
  for (bool has_event = queue.Next(&tag, &ok); has_event;) {
    has_event = queue.DoThenAsyncNext(run, &tag, &ok, gpr_inf_future(GPR_CLOCK_MONOTONIC)) ==
                grpc::CompletionQueue::GOT_EVENT;
  }
}

void Call::Begin(bool has_call) {
  if (!has_call) {  // The server is shutting down, and no other event will come.
    events_to_come_ = 1;
    return;
  }
  OnHeaders();
  service_->Offer(method_, *queue_);
}

void Call::Release() {
  if (--events_to_come_ > 0) return;
  std::atomic<int>& calls = service_->calls_;
  delete this;
  if (--calls == 0) calls.notify_all();
}

void Call::StartRead() {
  ++events_to_come_;
  stream_.Read(&incoming_, &read_event_);
}

void Call::StartWrite(SecretBytes message) {
  ++events_to_come_;
  stream_.Write(Lend(std::move(message)), &write_event_);
}

void Call::EndWithReply(SecretBytes reply) {
  stream_.WriteAndFinish(Lend(std::move(reply)), {}, grpc::Status::OK, &end_event_);
}

void Call::EndWithError(const absl::Status& error) {
  if (const std::string reason = ReasonOf(error); !reason.empty()) {
    context_.AddTrailingMetadata(std::string(kReasonTrailer), reason);
  }
  if (const auto wait = RetryAfterOf(error)) {
    context_.AddTrailingMetadata(std::string(kRetryAfterTrailer), absl::StrCat(wait->count()));
  }
  stream_.Finish({static_cast<grpc::StatusCode>(error.code()), std::string(error.message())},
                 &end_event_);
}

Time Call::deadline() const {
  constexpr int64_t kForeverSeconds = 1'000'000;  // Far from overflowing a Time.
  const gpr_timespec left = gpr_convert_clock_type(context_.raw_deadline(), GPR_TIMESPAN);
  if (left.tv_sec > kForeverSeconds) return Time::max();
  return Clock().Now() + std::chrono::seconds(left.tv_sec) + std::chrono::nanoseconds(left.tv_nsec);
}

void StreamService::Add(std::string path, int offers, std::function<Call*()> new_call) {
  const Route& route = routes_.emplace_back(std::move(path), offers, std::move(new_call));
  AddMethod(new grpc::internal::RpcServiceMethod(
      route.path.c_str(), grpc::internal::RpcMethod::BIDI_STREAMING, nullptr));
  MarkMethodRaw(static_cast<int>(routes_.size()) - 1);
}

void StreamService::Offer(grpc::ServerCompletionQueue& queue) {
  for (int method = 0; method < std::ssize(routes_); ++method) {
    for (int i = 0; i < routes_[method].offers; ++i) Offer(method, queue);
  }
}

void StreamService::Offer(int method, grpc::ServerCompletionQueue& queue) {
  ++calls_;
  Call& call = *routes_[method].new_call();
  call.service_ = this;
  call.method_ = method;
  call.queue_ = &queue;
  call.context_.AsyncNotifyWhenDone(&call.closed_event_);
  RequestAsyncBidiStreaming(method, &call.context_, &call.stream_, &queue, &queue,
                            &call.headers_event_);
}

void StreamService::AwaitCalls() const {
  for (int calls = calls_; calls > 0; calls = calls_) calls_.wait(calls);
}

}  // namespace stampede
