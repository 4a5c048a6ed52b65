#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "batching/job.h"
#include "server/admission.h"
#include "server/backend.h"
#include "server/call.h"
#include "server/errors.h"
#include "server/exchange.h"

namespace stampede {

inline absl::Status ErrorFor(JobOutcome outcome) {
  switch (outcome) {
    case JobOutcome::kRan:
      return absl::OkStatus();
    case JobOutcome::kExpired:
      return Error(reason::kExpired, "the deadline passed while the call was queued");
    case JobOutcome::kCancelled:
      return Error(reason::kCallerLeft, "the call was cancelled while it was queued");
    case JobOutcome::kDrainTimedOut:
      return ErrorFor(Admission::kDraining);
    case JobOutcome::kEngineLost:
      break;
  }
  return ErrorFor(Admission::kEngineLost);
}

// A private operation's path once its caller is known: prepare, queue, reply. Deletes itself when
// it has replied.
template <class Operation>
class OperationRpc {
 public:
  static void Start(Exchange exchange, std::shared_ptr<const Grants> grants, Shape shape,
                    const Backend& backend) {
    (new OperationRpc(std::move(exchange), std::move(grants), shape, backend))->Submit();
  }

 private:
  OperationRpc(Exchange exchange, std::shared_ptr<const Grants> grants, Shape shape,
               const Backend& backend)
      : backend_(backend),
        shape_(shape),
        exchange_(std::move(exchange)),
        grants_(std::move(grants)),
        call_(shape, backend.keys.current(), *grants_),
        job_(
            exchange_.caller(), exchange_.deadline(), [this] { return exchange_.cancelled(); },
            [this](JobOutcome outcome) { Finish(ErrorFor(outcome)); }) {}

  void Submit() {
    const absl::Status status = call_.Prepare(exchange_.request(), job_);
    backend_.gate.Record(call_.denials(), exchange_.context(), exchange_.method_name(), *grants_);
    if (!status.ok()) return Finish(status);
    if (!exchange_.Fits(backend_.bytes, call_.reply_bound())) {
      RecordRefusal(exchange_, shape_, Admission::kQueueFull, call_.size(), backend_);
      return Finish(TooManyBytes());
    }
    exchange_.Charge(backend_.bytes, call_.reply_bound());
    if (job_.pending() == 0) return Finish(status);
    const Admission admission = backend_.dispatcher.Submit(job_);
    if (admission == Admission::kAccepted) return;  // This object may be gone already.
    RecordRefusal(exchange_, shape_, admission, job_.pending(), backend_);
    Finish(ErrorFor(admission));
  }

  // An error here is the whole call's.
  void Finish(const absl::Status& status) {
    Tally tally;
    if (!status.ok()) tally.Add(std::nullopt, status.code(), call_.size());
    absl::StatusOr<SecretBytes> reply = status.ok() ? call_.Reply(tally) : status;
    backend_.metrics.RecordItems(Operation::kPurpose, tally);
    backend_.audit.Count(grants_->identity(), PurposeName(Operation::kPurpose),
                         call_.TallyByKey(status.ok()));
    exchange_.Finish(std::move(reply));
    delete this;
  }

  const Backend& backend_;
  const Shape shape_;
  Exchange exchange_;
  const std::shared_ptr<const Grants> grants_;
  Call<Operation> call_;
  Job job_;
};

// A call whose request has come, for any of the operations in operations.h. Finishes `exchange`,
// now or on another thread.
template <class Operation>
void Operate(Exchange exchange, Shape shape, const Backend& backend) {
  absl::StatusOr<std::shared_ptr<const Grants>> grants = Authenticate(exchange, backend);
  if (!grants.ok()) return exchange.Finish(grants.status());
  if (shape == Shape::kBatch) SamplePileUp(exchange, backend);
  absl::Status refusal = ShedUndecoded(exchange, shape, Operation::kPurpose, backend);
  if (!refusal.ok()) return exchange.Finish(std::move(refusal));
  OperationRpc<Operation>::Start(std::move(exchange), *std::move(grants), shape, backend);
}

}  // namespace stampede
