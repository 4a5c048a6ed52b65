#include "server/core/signer.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "absl/log/log.h"
#include "base/prefetch.h"
#include "server/core/authorizer.h"
#include "server/core/errors.h"
#include "server/core/key_resolver.h"
#include "server/core/operations.h"
#include "server/core/public_operations.h"
#include "server/core/receipt.h"

namespace stampede {
namespace {

constexpr size_t kPublicItemsInAStep = 16;
constexpr std::chrono::seconds kSlowCall(1);

template <class Operation>
concept UsesEngines = requires { &Operation::Pad; };
template <class Operation>
concept Computes = requires { &Operation::Compute; };

absl::Status ErrorFor(Intake intake) {
  if (intake == Intake::kDraining) {
    return Error(reason::kDraining, "the server is shutting down; try another");
  }
  return Error(reason::kEngineFailed, "an engine of this server has failed; try another server");
}

absl::Status ErrorFor(JobOutcome outcome) {
  switch (outcome) {
    case JobOutcome::kRan:
      return absl::OkStatus();
    case JobOutcome::kExpired:
      return Error(reason::kExpired, "the deadline passed while the call was queued");
    case JobOutcome::kCancelled:
      return Error(reason::kCallerLeft, "the call was cancelled while it was queued");
    case JobOutcome::kDrainTimedOut:
      return ErrorFor(Intake::kDraining);
    case JobOutcome::kEngineLost:
      break;
  }
  return ErrorFor(Intake::kEngineLost);
}

}  // namespace

void Signer::Admit(Request& request, Headers headers) const {
  request.times_.start = Clock().Now();
  request.method_ = headers.method;
  request.deadline_ = headers.deadline;
  request.caller_ = {.method = MethodName(headers.method),
                     .peer = std::move(headers.peer),
                     .credentials = headers.credentials,
                     .user = headers.user};
  const auto go_on = [this, &request, connection = headers.connection,
                      trace = headers.trace](const absl::Status& status) {
    if (absl::IsResourceExhausted(status)) parts_.metrics.RecordRefusal(RefusalCause::kQueueFull);
    status.ok() ? AdmitKnown(request, connection, trace) : End(request, status);
  };
  if (const auto status = parts_.gate.Authenticate(request.caller_)) return go_on(*status);
  parts_.gate.AuthenticateInTurn(
      request.caller_, headers.connection, [&request] { return request.cancelled(); }, go_on);
}

void Signer::AdmitKnown(Request& request, ConnectionId connection, TraceHeaders trace) const {
  // Only now, or strangers could fill the tracer's queue.
  if (parts_.tracer != nullptr)
    request.trace_ = parts_.tracer->sampler().Sample(trace, request.id());
  const bool needs_engine = UsesPrivateKey(request.method_),
             is_public = UsesPublicKey(request.method_);
  if (const Intake intake = parts_.dispatcher.intake();
      (needs_engine || is_public) && intake != Intake::kOpen) {
    return End(request, Refusal(intake));
  }
  if (needs_engine && parts_.audit.blocked()) return End(request, AuditRefusal());
  if (needs_engine) {
    absl::Status status =
        Counted(parts_.quotas.Check(*request.caller_.grants, request.times_.start));
    if (!status.ok()) return End(request, status);
  }

  // Each identity is a caller, or without access rules each connection.
  const std::string& identity = request.caller_.grants->identity();
  request.caller_id_ = identity.empty() ? connection : std::hash<std::string>()(identity);
  const Claim claim = {request.caller_id_, needs_engine};
  Permits& permits = is_public ? parts_.public_permits : parts_.permits;
  permits.Ask(request.permit_, claim, [this, &request](const absl::Status& verdict) {
    if (verdict.ok()) return request.Read();
    parts_.metrics.RecordRefusal(RefusalCause::kQueueFull);
    End(request, verdict);
  });
}

template <class Operation>
void Signer::Submit(OperationRequest<Operation>& request, size_t bytes) const {
  request.times_.read = Clock().Now();
  if (const absl::Status status = parts_.gate.Confirm(request.caller_); !status.ok()) {
    return End(request, status);
  }
  if (UsesEngines<Operation> && parts_.audit.blocked()) return End(request, AuditRefusal());
  request.keys_ = parts_.keys.Get();
  Check(request);
  if (request.trace_ != nullptr && !request.items.empty()) {
    request.trace_->items = request.items.size();
    if (const StoredKey* key = request.slots_[0].key.stored) request.trace_->key = key->name;
  }
  const absl::StatusOr<size_t> reply_bytes = request.MeasureReply(request.results);
  if (!reply_bytes.ok()) return Release(request, reply_bytes.status());
  const auto held_bytes = static_cast<int64_t>(bytes + *reply_bytes);

  if constexpr (UsesEngines<Operation>) {
    const auto good = std::ranges::count_if(request.results,
                                            [](const ItemResult& one) { return one.status.ok(); });
    absl::Status status =
        Counted(parts_.quotas.Spend(*request.caller_.grants, good, request.times_.read));
    if (!status.ok()) return Release(request, std::move(status));
    Job& job = request.job_.emplace(
        request.caller_id_, request.deadline_, [&request] { return request.cancelled(); },
        [this, &request](JobOutcome outcome) { Release(request, ErrorFor(outcome)); });
    Pad(request);
    request.permit_.EndRead(held_bytes);
    if (job.pending() == 0) return Release(request, absl::OkStatus());
    // Once the dispatcher has the job, the request may be gone.
    const Intake intake = parts_.dispatcher.Submit(job);
    if (intake != Intake::kOpen) Release(request, Refusal(intake));
  } else {
    request.permit_.EndRead(held_bytes);
    const Intake intake = parts_.dispatcher.intake();
    Release(request, intake == Intake::kOpen ? absl::OkStatus() : Refusal(intake));
  }
}

template <class Operation>
void Signer::Check(OperationRequest<Operation>& request) const {
  Authorizer authorizer(*request.caller_.grants, Operation::kPermission);
  KeyResolver resolver(*request.keys_, Operation::kPurpose, /*is_public=*/!UsesEngines<Operation>);
  const auto check = [&](const Operation::Item& item, ResolvedKey& key) -> absl::StatusOr<size_t> {
    if (absl::Status status = authorizer.Check(item.key); !status.ok()) return status;
    if (absl::Status status = Operation::CheckFields(item); !status.ok()) return status;
    if (absl::Status status = resolver.Resolve(item, key); !status.ok()) return status;
    return request.operation_.CheckKey(item, key);
  };
  request.slots_.resize(request.items.size());
  for (size_t i = 0; i < request.items.size(); ++i) {
    ItemResult& result = request.results[i];
    if (!result.status.ok()) continue;
    ResolvedKey& key = request.slots_[i].key;
    if (const absl::StatusOr<size_t> size = check(request.items[i], key); size.ok()) {
      result.key_version = key.number;
      result.max_output_size = *size;
    } else {
      result.status = size.status();
    }
  }
  parts_.gate.Record(request.caller_, authorizer.denials());
}

template <class Operation>
void Signer::Pad(OperationRequest<Operation>& request) {
  int blocks = 0;
  size_t bytes = 0;
  for (size_t i = 0; i < request.items.size(); ++i) {
    if (!request.results[i].status.ok()) continue;
    ++blocks;
    bytes += request.slots_[i].key.size();
  }
  request.job_->Reserve(blocks, bytes);
  for (size_t i = 0; i < request.items.size(); ++i) {
    if (!request.results[i].status.ok()) continue;
    auto& [key, block] = request.slots_[i];
    block = &request.job_->Add(*key.handle);
    request.operation_.Pad(request.items[i], key, *block);
  }
}

// An error in `status` is the whole call's.
template <class Operation>
void Signer::Release(OperationRequest<Operation>& request, absl::Status status) const {
  if constexpr (UsesEngines<Operation>) {
    if (request.job_) {
      const BatchRun& batch = request.job_->last_batch();
      request.times_.ran = Clock().Now();
      request.times_.started = batch.size == 0 ? request.times_.ran : batch.start;
      if (request.trace_ != nullptr) request.trace_->batch = batch;
    }
    Tally tally;
    if (status.ok()) {
      Unpad(request, tally);
    } else {
      tally.Add(std::nullopt, status.code(), request.items.size());
    }
    parts_.metrics.RecordItems(Operation::kPurpose, tally);
    Audit(request, /*released=*/status.ok());
  }
  if constexpr (Computes<Operation>) {
    if (status.ok()) return Compute(request);
  }
  Reply(request, std::move(status));
}

template <class Operation>
void Signer::Compute(OperationRequest<Operation>& request) const {
  parts_.background.Post(request.caller_id_, [this, &request, next = size_t{0}]() mutable {
    absl::Status status;
    if (request.cancelled()) status = ErrorFor(JobOutcome::kCancelled);
    if (Clock().Now() > request.deadline_) status = ErrorFor(JobOutcome::kExpired);
    if (parts_.background.out_of_time()) status = ErrorFor(JobOutcome::kDrainTimedOut);
    const size_t end = std::min(next + kPublicItemsInAStep, request.items.size());
    for (; status.ok() && next < end; ++next) {
      if (ItemResult& result = request.results[next]; result.status.ok()) {
        request.operation_.Compute(request.items[next], *request.keys_, request.slots_[next].key,
                                   result);
      }
    }
    if (status.ok() && next < request.items.size()) return true;
    Reply(request, std::move(status));
    return false;
  });
}

template <class Operation>
void Signer::Reply(OperationRequest<Operation>& request, absl::Status status) const {
  std::optional<Receipts> receipts;
  if constexpr (UsesEngines<Operation>) receipts = ReceiptsOf(request, status);
  if (status.ok()) status = request.WriteReply(request.results);

  // A caller that is slow to read its reply must keep no block unwiped, and no key loaded.
  request.items.clear();
  request.results.clear();
  request.slots_.clear();
  request.job_.reset();
  request.keys_.reset();
  if (!receipts) return End(request, status);
  parts_.audit.Record(*receipts, [this, &request, status](bool written) {
    End(request, written || !status.ok() ? status : AuditRefusal());
  });
}

template <class Operation>
std::optional<Receipts> Signer::ReceiptsOf(const OperationRequest<Operation>& request,
                                           const absl::Status& status) {
  std::optional<Receipts> receipts;
  for (size_t i = 0; request.keys_->audits_each() && i < request.items.size(); ++i) {
    const ResolvedKey& key = request.slots_[i].key;
    if (key.stored == nullptr || !key.stored->policy.audits_each) continue;
    if (!receipts) {
      receipts.emplace(Receipts::Call{request.id(), request.caller_.grants->identity(),
                                      request.caller_.peer, PurposeName(Operation::kPurpose)});
    }
    const absl::Status& outcome = status.ok() ? request.results[i].status : status;
    AddReceipt(request.items[i], key, outcome.ok() ? "OK" : ReasonOf(outcome), *receipts);
  }
  return receipts;
}

template <class Operation>
void Signer::Unpad(OperationRequest<Operation>& request, Tally& tally) {
  const auto& slots = request.slots_;
  for (size_t i = 0; i < slots.size(); ++i) {
    if (const size_t ahead = i + kPrefetchDistance; ahead < slots.size() && slots[ahead].block) {
      PrefetchForWriting(slots[ahead].block->bytes());
    }
    ItemResult& result = request.results[i];
    const Block* block = slots[i].block;
    if (block == nullptr) {
      tally.Add(std::nullopt, result.status.code());
      continue;
    }
    if (!block->verified) {
      result.status =
          Error(reason::kCheckFailed, "the result failed its check twice, and is withheld");
    } else if (const auto output = Operation::Unpad(request.items[i], *block); output.ok()) {
      result.output = *output;
    } else {
      result.status = output.status();
    }
    tally.Add(block->engine, result.status.code());
  }
}

template <class Operation>
void Signer::Audit(const OperationRequest<Operation>& request, bool released) const {
  const std::string& identity = request.caller_.grants->identity();
  const char* operation = PurposeName(Operation::kPurpose);
  parts_.audit.Count(identity, operation, TalliesOf(request, released, /*with_receipts=*/false));
  if (UsageMetrics* usage = parts_.metrics.usage()) {
    usage->Record(identity, operation, TalliesOf(request, released, /*with_receipts=*/true));
  }
}

template <class Operation>
PerItem<KeyTally> Signer::TalliesOf(const OperationRequest<Operation>& request, bool released,
                                    bool with_receipts) {
  const bool skips_some = !with_receipts && request.keys_->audits_each();
  PerItem<KeyTally> tallies;
  const StoredKey* last = nullptr;
  for (size_t i = 0; i < request.items.size(); ++i) {
    const StoredKey* key = request.slots_[i].key.stored;
    if (key == nullptr || (skips_some && key->policy.audits_each)) continue;
    if (std::exchange(last, key) != key) {
      if (!tallies.empty()) tallies.reserve(request.items.size());
      tallies.push_back({.key = request.items[i].key});  // The same name, and in the cache.
    }
    ++(released && request.results[i].status.ok() ? tallies.back().ok : tallies.back().failed);
  }
  return tallies;
}

void Signer::Inform(Request& request, size_t bytes,
                    absl::FunctionRef<absl::StatusOr<size_t>(const KeySet&)> answer) const {
  if (const absl::Status status = parts_.gate.Confirm(request.caller_); !status.ok()) {
    return End(request, status);
  }
  const absl::StatusOr<size_t> reply_bytes = answer(*parts_.keys.Get());
  request.permit_.EndRead(static_cast<int64_t>(bytes + reply_bytes.value_or(0)));
  End(request, reply_bytes.status());
}

void Signer::Reject(Request& request, const absl::Status& error, bool arrived) const {
  if (arrived) return End(request, error);
  request.permit_.EndRead();
  request.Finish(error);
}

absl::Status Signer::Refusal(Intake intake) const {
  parts_.metrics.RecordRefusal(intake == Intake::kDraining ? RefusalCause::kDraining
                                                           : RefusalCause::kEngineFailed);
  return ErrorFor(intake);
}

absl::Status Signer::AuditRefusal() const {
  parts_.metrics.RecordRefusal(RefusalCause::kAuditBlocked);
  return Error(reason::kAuditBlocked, "the server cannot write its audit log; try another server");
}

absl::Status Signer::Counted(absl::Status over_quota) const {
  if (!over_quota.ok()) parts_.metrics.RecordRefusal(RefusalCause::kQuota);
  return over_quota;
}

void Signer::LogSlowCall(const Request& request) {
  const CallTimes& times = request.times_;
  std::string phases;
  Time last = times.start;
  for (const auto& [until, name] : {std::pair{times.read, "to be read"},
                                    {times.started, "in the queue"},
                                    {times.ran, "on an engine"},
                                    {times.end, "to be finished"}}) {
    if (until == Time()) continue;  // It had no such step.
    absl::StrAppend(&phases, ", ", (until - last) / std::chrono::milliseconds(1), " ms ", name);
    last = until;
  }
  LOG_EVERY_N_SEC(WARNING, 10) << "Slow call " << request.id() << ": "
                               << MethodName(request.method_) << " from "
                               << Quoted(request.caller_.peer) << phases;
}

void Signer::Trace(Request& request, const absl::Status& status) const {
  CallTrace& trace = *request.trace_;
  trace.protocol = parts_.protocol;
  trace.method = request.method_;
  trace.identity = request.caller_.grants->identity();
  trace.peer = request.caller_.peer;
  trace.code = status.code();
  trace.reason = ReasonOf(status);
  trace.times = request.times_;
  parts_.tracer->Add(std::move(trace));
}

// Ends the read first, so that the caller's next call does not wait for this one's reply to leave.
void Signer::End(Request& request, const absl::Status& status) const {
  request.permit_.EndRead();
  request.times_.end = Clock().Now();
  const Duration latency = request.times_.end - request.times_.start;
  parts_.metrics.RecordCall(parts_.protocol, request.method_, status.code(), latency);
  if (latency >= kSlowCall && request.caller_.grants != nullptr) LogSlowCall(request);
  if (request.trace_ != nullptr) Trace(request, status);
  request.Finish(status);
}

template void Signer::Submit(OperationRequest<SignOperation>&, size_t) const;
template void Signer::Submit(OperationRequest<DecryptOperation>&, size_t) const;
template void Signer::Submit(OperationRequest<BlindSignOperation>&, size_t) const;
template void Signer::Submit(OperationRequest<VerifyOperation>&, size_t) const;
template void Signer::Submit(OperationRequest<EncryptOperation>&, size_t) const;
template void Signer::Submit(OperationRequest<RewrapOperation>&, size_t) const;

}  // namespace stampede
