#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "base/clock.h"
#include "batching/job.h"
#include "server/auth/access_control.h"
#include "server/core/gate.h"
#include "server/core/items.h"
#include "server/core/key_set.h"
#include "server/core/permits.h"
#include "server/core/request_id.h"
#include "server/telemetry/method.h"
#include "server/telemetry/traces/sampler.h"

namespace stampede {

// What a front end knows of a call before its request is read.
struct Headers {
  Method method = {};
  Credentials credentials;  // Its views last as long as the call.
  ConnectionId connection = 0;
  std::string peer;
  std::optional<uid_t> user;  // As in Caller.
  Time deadline = Time::max();
  TraceHeaders trace;  // Its views last as long as the call.
};

// One call, from its headers until its reply has left. A front end derives from it, hands it to the
// Signer, and destroys it once that reply has gone, which gives its permit back. The Signer makes
// one of these calls at a time, on any thread, and none may block.
class Request {
 public:
  virtual ~Request() = default;

  std::string_view id() const { return id_.text(); }
  // From Read on.
  const Caller& caller() const { return caller_; }

 protected:
  // The call has its permit. Read the request, and then call the Signer's Submit, Inform or Reject.
  virtual void Read() = 0;
  // Send the reply if `status` is OK, and otherwise that error. The Signer's last call.
  virtual void Finish(const absl::Status& status) = 0;
  // Whether the caller has gone. Asked from any thread while the call waits, so it is quick.
  virtual bool cancelled() const = 0;

 private:
  friend class Signer;

  const RequestId id_;
  Method method_ = {};
  Time deadline_;
  CallTimes times_;
  std::unique_ptr<CallTrace> trace_;  // Null unless it is sampled.
  Caller caller_;
  CallerId caller_id_ = 0;
  Permit permit_;
};

// A call that uses keys, for one of the operations in operations.h or public_operations.h.
template <class Operation>
class OperationRequest : public Request {
 protected:
  // The most bytes that the reply can have, before the items run. An error fails the call.
  virtual absl::StatusOr<size_t> MeasureReply(std::span<const ItemResult> results) = 0;
  // Copies the outputs, which are then wiped, into the reply. An error fails the call.
  virtual absl::Status WriteReply(std::span<const ItemResult> results) = 0;

  // Before Submit, the front end gives both the same size. It fails the results of the items that
  // it cannot decode.
  PerItem<typename Operation::Item> items;
  PerItem<ItemResult> results;

 private:
  friend class Signer;

  struct Slot {
    ResolvedKey key;
    const Block* block = nullptr;  // Null if the item was refused.
  };

  Operation operation_;
  std::shared_ptr<const KeySet> keys_;
  PerItem<Slot> slots_;  // By item.
  std::optional<Job> job_;
};

}  // namespace stampede
