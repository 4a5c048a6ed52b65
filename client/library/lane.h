#pragma once

#include <grpcpp/completion_queue.h>
#include <grpcpp/generic/generic_stub.h>

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/random/random.h"
#include "client/endpoint.h"
#include "client/library/item.h"
#include "client/replicas.h"
#include "client/retry_policy.h"
#include "stampede/v1/signer.pb.h"

namespace stampede {

// Merges items into batch calls, on a thread and connections of its own. An item leaves at once if
// the lane is idle, and otherwise within a millisecond, or with the next reply if the window of
// calls is full. Deadlines and cancellations take effect within 10 ms. Thread-safe.
class Lane {
 public:
  // `endpoint` outlives the lane.
  Lane(const Endpoint& endpoint, int max_failures);
  // Unanswered items end as CANCELLED.
  ~Lane();

  // Moves from `item`, unless the unanswered items already hold `max_slots` or the lane is closed.
  bool TrySubmit(Item& item, int max_slots);

  // The same, but only for the first item that a callback of this lane submits, and not always.
  // That one takes its predecessor's place, so it needs no lock and stays in this core's cache.
  bool TryReplace(Item& item, int max_slots);

  // Ends every item, and refuses further ones.
  void Close();

  // Whether this thread is any lane's, and so must not wait for an item.
  static bool IsCurrentThread();

 private:
  using Clock = std::chrono::steady_clock;
  struct Call;

  void Run();
  // Sleeps while there is no work. False once the lane is closed.
  bool TakeInbox();
  void SendWaiting(Clock::time_point now);
  void Send(std::deque<Item>& waiting);
  void Receive(Call& call);
  // Ends the items that have expired or been cancelled, or with `all`, every one.
  void Sweep(Clock::time_point now, bool all);
  void Answer(Item& item, Result result);

  const Endpoint& endpoint_;
  std::atomic<int> slots_ = 0;

  std::mutex mutex_;  // Guards the next two.
  std::vector<Item> inbox_;
  bool closed_ = false;
  std::condition_variable woken_;

  // The thread's alone.
  Replicas replicas_;
  grpc::CompletionQueue replies_;
  RetryPolicy retries_;
  absl::InsecureBitGen random_;
  std::array<std::deque<Item>, Item::kMethods> waiting_;
  size_t turn_ = 0;
  v1::BatchSignResponse reply_;  // Of any method, as they are alike on the wire. Reused.
  std::map<Clock::time_point, std::vector<Item>> backing_off_;
  std::list<Call> calls_;
  size_t window_;

  std::thread thread_;
};

}  // namespace stampede
