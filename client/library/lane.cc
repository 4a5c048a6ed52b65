#include "client/library/lane.h"

#include <grpcpp/impl/proto_utils.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "client/errors.h"
#include "client/wire.h"
#include "stampede/v1/signer.pb.h"

namespace stampede {
namespace {

using namespace std::chrono_literals;

// The reply to so many items fits 4 MiB whatever the keys, and the request does with one more item.
constexpr size_t kCallItems = 1024;
constexpr size_t kCallBytes = size_t{1} << 20;
// The most calls in flight. A refusal halves the window, and a reply widens it by one.
constexpr size_t kWidestWindow = 16;
// The share of callbacks whose next item may go to any lane, so that chains of them spread out.
constexpr double kMigration = 1.0 / 64;
constexpr int kTickMilliseconds = 1;
constexpr auto kSweepInterval = 10ms;

constexpr std::array<const char*, Item::kMethods> kMethodNames = {
    "/stampede.v1.SignerService/BatchSign", "/stampede.v1.SignerService/BatchDecrypt",
    "/stampede.v1.SignerService/BatchBlindSign"};

thread_local bool on_lane = false;
// The lane whose reply this thread is handing to a callback, until that submits an item.
thread_local const Lane* replaceable = nullptr;

Result ToResult(v1::SignResult& result, const absl::Cord& request_id) {
  if (!result.has_error()) {
    return Output{std::move(*result.mutable_signature()), result.key_version(), request_id};
  }
  const v1::Error& error = result.error();
  return WithRequestId(
      ErrorWithReason(static_cast<absl::StatusCode>(error.code()), error.reason(), error.message()),
      request_id);
}

}  // namespace

struct Lane::Call {
  std::vector<Item> items;
  Replicas::Route route;
  grpc::ClientContext context;
  std::unique_ptr<grpc::GenericClientAsyncResponseReader> reader;
  grpc::ByteBuffer reply;
  grpc::Status status;
};

Lane::Lane(const Endpoint& endpoint, int max_failures)
    : endpoint_(endpoint),
      replicas_(endpoint),
      retries_(max_failures),
      window_(kWidestWindow),
      thread_([this] { Run(); }) {}

Lane::~Lane() { Close(); }

void Lane::Close() {
  {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
  }
  woken_.notify_one();
  if (thread_.joinable()) thread_.join();
}

bool Lane::IsCurrentThread() { return on_lane; }

bool Lane::TrySubmit(Item& item, int max_slots) {
  std::unique_lock lock(mutex_);
  if (closed_ || slots_ >= max_slots) return false;
  slots_ += item.slots();
  inbox_.push_back(std::move(item));
  const bool first = inbox_.size() == 1;
  lock.unlock();
  if (first) woken_.notify_one();
  return true;
}

bool Lane::TryReplace(Item& item, int max_slots) {
  if (replaceable != this || slots_ >= max_slots) return false;
  replaceable = nullptr;
  slots_ += item.slots();
  waiting_[item.method].push_back(std::move(item));
  return true;
}

void Lane::Run() {
  on_lane = true;
  void* tag = nullptr;
  bool ok = false;
  for (Clock::time_point next_sweep; TakeInbox();) {
    const Clock::time_point now = Clock::now();
    if (now >= next_sweep) {
      Sweep(now, /*all=*/false);
      next_sweep = now + kSweepInterval;
    }
    SendWaiting(now);
    if (replies_.AsyncNext(&tag, &ok, gpr_time_from_millis(kTickMilliseconds, GPR_TIMESPAN)) ==
        grpc::CompletionQueue::GOT_EVENT) {
      Receive(*static_cast<Call*>(tag));
    }
  }
  Sweep(Clock::now(), /*all=*/true);
  replies_.Shutdown();
  while (replies_.Next(&tag, &ok)) Receive(*static_cast<Call*>(tag));
}

bool Lane::TakeInbox() {
  std::vector<Item> taken;
  std::unique_lock lock(mutex_);
  woken_.wait(lock, [&] { return closed_ || slots_ > 0 || !calls_.empty(); });
  taken.swap(inbox_);
  const bool open = !closed_;
  lock.unlock();
  for (Item& item : taken) waiting_[item.method].push_back(std::move(item));
  return open;
}

void Lane::SendWaiting(Clock::time_point now) {
  while (!backing_off_.empty() && backing_off_.begin()->first <= now) {
    for (Item& item : backing_off_.begin()->second) {
      waiting_[item.method].push_front(std::move(item));
    }
    backing_off_.erase(backing_off_.begin());
  }
  // The methods take turns.
  for (size_t idle = 0; idle < waiting_.size() && calls_.size() < window_;) {
    std::deque<Item>& waiting = waiting_[turn_++ % waiting_.size()];
    idle = waiting.empty() ? idle + 1 : 0;
    if (!waiting.empty()) Send(waiting);
  }
}

void Lane::Send(std::deque<Item>& waiting) {
  Call& call = calls_.emplace_back();
  call.items.reserve(std::min(waiting.size(), kCallItems));
  std::string request;
  Clock::time_point deadline;
  while (!waiting.empty() && call.items.size() < kCallItems && request.size() < kCallBytes) {
    request += waiting.front().request;
    deadline = std::max(deadline, waiting.front().deadline);
    call.items.push_back(std::move(waiting.front()));
    waiting.pop_front();
  }
  call.route = replicas_.Begin(call.context, absl::FromChrono(deadline - Clock::now()));
  const grpc::Slice slice(request);
  call.reader = grpc::GenericStub(call.route.channel)
                    .PrepareUnaryCall(&call.context, kMethodNames[call.items[0].method],
                                      grpc::ByteBuffer(&slice, 1), &replies_);
  call.reader->StartCall();
  call.reader->Finish(&call.reply, &call.status, &call);
}

void Lane::Receive(Call& call) {
  const Clock::time_point now = Clock::now();
  auto [failure, renewed] = replicas_.End(call.route, call.status, call.context);
  uint64_t replica = 0;
  if (failure.ok()) {
    replica = retries_.NoteReplica(call.context.peer(), now);
    window_ = std::min(window_ + 1, kWidestWindow);
    grpc::ProtoBufferReader reader(&call.reply);
    if (!reader.status().ok() || !reply_.ParseFromZeroCopyStream(&reader) ||
        reply_.results_size() != std::ssize(call.items)) {
      failure = absl::DataLossError("the server's reply does not hold one result for each item");
    }
  } else if (absl::IsResourceExhausted(failure)) {
    window_ = std::max<size_t>(window_ / 2, 1);
  }

  const absl::Cord request_id = RequestIdOf(call.context);
  const double draw = absl::Uniform(random_, 0.0, 1.0);  // One, so that the items stay together.
  for (int i = 0; i < std::ssize(call.items); ++i) {
    Item& item = call.items[i];
    if (!item.done) continue;
    Result result = failure.ok() ? ToResult(*reply_.mutable_results(i), request_id) : failure;
    if (!result.ok()) {
      const auto backoff = retries_.Backoff(result.status(), replica, item.attempts, renewed);
      const auto due = backoff ? now + Pause(result.status(), *backoff, draw) : item.deadline;
      if (due < item.deadline) {
        backing_off_[due].push_back(std::move(item));
        continue;
      }
      result = item.attempts.Verdict(result.status());
    }
    replaceable = absl::Bernoulli(random_, kMigration) ? nullptr : this;
    Answer(item, std::move(result));
  }
  replaceable = nullptr;
  for (v1::SignResult& unclaimed : *reply_.mutable_results()) {
    WipeString(*unclaimed.mutable_signature());
  }
  calls_.remove_if([&](const Call& other) { return &other == &call; });
}

void Lane::Sweep(Clock::time_point now, bool all) {
  const auto ended = [&](Item& item) {
    if (item.done && (all || item.stop.stop_requested())) {
      Answer(item, absl::CancelledError(all ? "the client was closed" : "the caller cancelled"));
    } else if (item.done && item.deadline <= now) {
      Answer(item, item.attempts.Verdict(NoAnswerError(endpoint_.options())));
    }
    return !item.done;
  };
  const auto drop_ended = [&](auto& items) {
    if (std::ranges::count_if(items, ended) == 0) return;
    std::erase_if(items, [](const Item& item) { return !item.done; });
  };
  for (std::deque<Item>& waiting : waiting_) drop_ended(waiting);
  for (auto& [when, items] : backing_off_) drop_ended(items);
  for (Call& call : calls_) {
    if (std::ranges::count_if(call.items, ended) == std::ssize(call.items))
      call.context.TryCancel();
  }
}

void Lane::Answer(Item& item, Result result) {
  slots_ -= item.slots();
  std::exchange(item.done, nullptr)(std::move(result));
}

}  // namespace stampede
