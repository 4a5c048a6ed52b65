#pragma once

#include <cstddef>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/published.h"
#include "batching/background_pool.h"
#include "batching/dispatcher.h"
#include "server/audit/audit_log.h"
#include "server/core/gate.h"
#include "server/core/key_set.h"
#include "server/core/permits.h"
#include "server/core/quotas.h"
#include "server/core/request.h"
#include "server/telemetry/metrics.h"
#include "server/telemetry/traces/tracer.h"

namespace stampede {

// The one way to use a key, for every protocol:
//
//   Admit:   authenticate, quota, permit               then the front end reads the request
//   Submit:  authorize, resolve, check, pad, queue     then the engines run
//            unpad, tally, audit, release              then the front end replies
//
// A public operation is checked alike, and is then computed in the background.
// A private item takes no lock, touches nothing shared and, unless it fails, does not allocate.
// Thread-safe; never waits for another call.
class Signer {
 public:
  // All of it outlives the signer and its requests.
  struct Parts {
    const Gate& gate;
    Permits& permits;
    const Published<KeySet>& keys;
    Dispatcher& dispatcher;
    Metrics& metrics;
    AuditLog& audit;
    Quotas& quotas;
    Permits& public_permits;
    BackgroundPool& background;
    Protocol protocol = Protocol::kGrpc;
    Tracer* tracer = nullptr;
  };

  explicit Signer(const Parts& parts) : parts_(parts) {}

  const Gate& gate() const { return parts_.gate; }

  // On a call's headers. Leads to the request's Read, or to its Finish with a refusal.
  void Admit(Request& request, Headers headers) const;

  // After Read, exactly one of Submit, Inform and Reject. Each leads to Finish, now or on another
  // thread.

  // The items may view the request's `bytes` until Finish.
  template <class Operation>
  void Submit(OperationRequest<Operation>& request, size_t bytes) const;
  // For a call that only asks. `answer` writes the reply, and gives its size.
  void Inform(Request& request, size_t bytes,
              absl::FunctionRef<absl::StatusOr<size_t>(const KeySet&)> answer) const;
  // For a request that cannot be decoded. One that has not `arrived` is left out of the metrics,
  // since its caller has mostly gone, or been answered by the transport.
  void Reject(Request& request, const absl::Status& error, bool arrived = true) const;

 private:
  void AdmitKnown(Request& request, ConnectionId connection, TraceHeaders trace) const;
  template <class Operation>
  void Check(OperationRequest<Operation>& request) const;
  template <class Operation>
  static void Pad(OperationRequest<Operation>& request);
  template <class Operation>
  static void Unpad(OperationRequest<Operation>& request, Tally& tally);
  template <class Operation>
  void Release(OperationRequest<Operation>& request, absl::Status status) const;
  template <class Operation>
  void Audit(const OperationRequest<Operation>& request, bool released) const;
  template <class Operation>
  static PerItem<KeyTally> TalliesOf(const OperationRequest<Operation>& request, bool released,
                                     bool with_receipts);
  // Nothing unless a key asks for them. `status` is the whole call's.
  template <class Operation>
  static std::optional<Receipts> ReceiptsOf(const OperationRequest<Operation>& request,
                                            const absl::Status& status);
  template <class Operation>
  void Compute(OperationRequest<Operation>& request) const;
  template <class Operation>
  void Reply(OperationRequest<Operation>& request, absl::Status status) const;

  // Counts a refusal for want of room or of an engine.
  absl::Status Refusal(Intake intake) const;
  absl::Status AuditRefusal() const;
  absl::Status Counted(absl::Status over_quota) const;
  static void LogSlowCall(const Request& request);
  void Trace(Request& request, const absl::Status& status) const;
  void End(Request& request, const absl::Status& status) const;

  const Parts parts_;
};

}  // namespace stampede
