#include "client/load/caller.h"

#include <grpcpp/impl/proto_utils.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "client/errors.h"

namespace stampede {
namespace {

using namespace std::chrono_literals;

// Between samples, over all callers.
constexpr LoadClock::duration kSampleInterval = 2ms;
// How far sampling may catch up when replies are rare.
constexpr LoadClock::duration kSampleBacklog = 100ms;
// How long after the window a pacer that fell behind may still send.
constexpr LoadClock::duration kPacingGrace = 100ms;
// The longest that a pacer sleeps without looking whether the run was abandoned.
constexpr LoadClock::duration kLongestSleep = 100ms;

}  // namespace

struct Caller::Call {
  size_t request = 0;
  LoadClock::time_point start;
  grpc::ClientContext context;
  std::unique_ptr<grpc::GenericClientAsyncResponseReader> reader;
  grpc::ByteBuffer reply;
  grpc::Status status;
};

Caller::Caller(LoadRun& run, int index, const std::vector<std::shared_ptr<grpc::Channel>>& channels)
    : run_(run), index_(index), next_sample_(run.start) {
  stubs_.reserve(channels.size());
  for (const auto& channel : channels) {
    stubs_.push_back(std::make_unique<grpc::GenericStub>(channel));
  }
  receiver_ = std::jthread([this] {
    run_.plan.rate ? RunOpenLoop() : RunClosedLoop();
    const std::lock_guard lock(mutex_);
    news_.finished = true;
  });
}

Caller::News Caller::Collect() {
  const std::lock_guard lock(mutex_);
  return std::exchange(news_, {.finished = news_.finished});
}

void Caller::Send(LoadClock::time_point start) {
  const std::vector<grpc::ByteBuffer>& requests = run_.workload.requests();
  auto* call = new Call;  // The queue owns it until ReceiveOne.
  call->request = (sent_ + index_ * requests.size() / run_.plan.threads) % requests.size();
  call->start = start;
  run_.endpoint.PrepareCall(call->context);
  call->reader = stubs_[sent_++ % stubs_.size()]->PrepareUnaryCall(
      &call->context, run_.workload.method(), requests[call->request], &queue_);
  call->reader->StartCall();
  call->reader->Finish(&call->reply, &call->status, call);
}

void Caller::RunClosedLoop() {
  const LoadPlan& plan = run_.plan;
  int in_flight = (plan.concurrency + index_) / plan.threads;  // The shares sum to the whole.
  for (int i = 0; i < in_flight; ++i) Send(LoadClock::now());
  while (ReceiveOne()) {
    if (const auto now = LoadClock::now(); now < run_.window.end && !run_.abandoned) {
      Send(now);
    } else if (--in_flight == 0) {
      queue_.Shutdown();
    }
  }
}

void Caller::RunOpenLoop() {
  const std::jthread pacer([this] {
    Pace();
    queue_.Shutdown();
  });
  while (ReceiveOne()) --run_.paced_calls;
}

void Caller::Pace() {
  const LoadPlan& plan = run_.plan;
  const std::chrono::duration<double> period(plan.threads * plan.batch / *plan.rate);
  const auto first = run_.start + period * index_ / plan.threads;
  const auto calls_before = [&](LoadClock::time_point time) -> int64_t {
    return std::ceil((time - first) / period);
  };
  const int64_t first_measured = calls_before(run_.window.begin);
  const int64_t calls = calls_before(run_.window.end);

  int64_t unsent_calls = calls - first_measured;
  for (int64_t call = 0; call < calls && !run_.abandoned;) {
    const auto now = LoadClock::now();
    if (now > run_.window.end + kPacingGrace) break;
    const auto due = std::chrono::time_point_cast<LoadClock::duration>(first + period * call);
    if (now < due) {
      std::this_thread::sleep_until(std::min(due, now + kLongestSleep));
      continue;
    }
    if (run_.paced_calls++ < plan.concurrency) {
      Send(due);
      if (call >= first_measured) --unsent_calls;
    } else {
      --run_.paced_calls;
    }
    ++call;
  }
  const std::lock_guard lock(mutex_);
  news_.tally.unsent = unsent_calls * plan.batch;
}

bool Caller::ReceiveOne() {
  void* tag = nullptr;
  bool ok = false;
  if (!queue_.Next(&tag, &ok)) return false;
  const std::unique_ptr<Call> call(static_cast<Call*>(tag));
  Account(*call, LoadClock::now());
  return true;
}

bool Caller::Parse(grpc::ByteBuffer& reply) {
  reply_.Clear();
  google::protobuf::MessageLite* message = &reply_;
  if (run_.plan.batch == 1) message = reply_.add_results();
  grpc::ProtoBufferReader reader(&reply);
  return reader.status().ok() && message->ParseFromZeroCopyStream(&reader) &&
         reply_.results_size() == run_.plan.batch;
}

void Caller::Account(Call& call, LoadClock::time_point finish) {
  const bool parsed = call.status.ok() && Parse(call.reply);
  const std::lock_guard lock(mutex_);
  if (!call.status.ok()) {
    const std::string reason = FailureReason(call.context);
    news_.tally.AddFailures(run_.window, finish, {FailureCode(call.status, reason), reason},
                            run_.plan.batch);
    news_.tally.TimeFailedCall(run_.window, call.start, finish);
    return;
  }
  if (!parsed) {
    news_.fault = absl::DataLossError("the server's reply does not hold one result for each item");
    return;
  }
  int succeeded = 0;
  for (const v1::SignResult& result : reply_.results()) {
    if (result.has_error()) {
      const auto code = static_cast<absl::StatusCode>(result.error().code());
      news_.tally.AddFailures(run_.window, finish, {code, result.error().reason()}, 1);
    } else {
      ++succeeded;
    }
  }
  news_.tally.AddSuccesses(run_.window, call.start, finish, succeeded);
  news_.answered += succeeded;
  TakeSamples(call.request, finish);
}

void Caller::TakeSamples(size_t request, LoadClock::time_point now) {
  if (now < next_sample_) return;
  next_sample_ = std::max(next_sample_, now - kSampleBacklog);
  const int batch = run_.plan.batch;
  const int first = absl::Uniform(random_, 0, batch);
  for (int i = 0; i < batch && next_sample_ <= now; ++i) {
    const int position = (first + i) % batch;
    const v1::SignResult& result = reply_.results(position);
    if (result.has_error()) continue;
    news_.samples.push_back({request, position, result.key_version(), result.signature()});
    next_sample_ += kSampleInterval * run_.plan.threads;
  }
}

}  // namespace stampede
