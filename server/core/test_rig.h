#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "batching/fakes.h"
#include "server/core/errors.h"
#include "server/core/signer.h"

namespace stampede {

struct RigOptions {
  DispatchOptions dispatch;
  PermitLimits limits;
  const AccessControl* access = nullptr;
};

// The whole core, on an engine that copies its input, with a clock that stands still.
struct TestRig {
  explicit TestRig(std::vector<StoredKey> stored, const RigOptions& options = {})
      : dispatcher(engines, options.dispatch, metrics, clock),
        permits(dispatcher, options.limits),
        gate(options.access, audit) {
    Publish(std::move(stored));
  }

  void Publish(std::vector<StoredKey> stored) {
    KeyHandles handles;
    for (const StoredKey& key : stored) {
      for (const StoredVersion& version : key.versions) {
        handles[version.key.get()] = KeyHandle::Load(version.key, engines).value();
      }
    }
    keys.Set(std::make_shared<KeySet>(std::make_shared<Snapshot>(std::move(stored)), handles));
  }

  std::string Scrape() { return metrics.Scrape(dispatcher, permits.bytes_in_flight()); }

  FakeEngine* const engine = new FakeEngine({});
  const EngineSet engines{std::unique_ptr<Engine>(engine), {}};
  FakeClock clock;
  Metrics metrics{engines};
  std::string audit_lines;
  AuditLog audit{[this](std::string_view line) { absl::StrAppend(&audit_lines, line, "\n"); }, {}};
  Published<KeySet> keys;
  Dispatcher dispatcher;
  Permits permits;
  const Gate gate;
  Quotas quotas;
  Permits public_permits{dispatcher, kPublicLimits};
  BackgroundPool background{1};
  const Signer signer{
      {gate, permits, keys, dispatcher, metrics, audit, quotas, public_permits, background}};
};

// A front end with no protocol. The test takes each step itself.
template <class Operation>
class TestRequest : public OperationRequest<Operation> {
 public:
  // Each waits for the core's next call.
  bool AwaitPermit() {
    std::unique_lock lock(mutex_);
    called_.wait(lock, [this] { return permitted_ || status_; });
    return permitted_;
  }
  absl::Status AwaitStatus() {
    std::unique_lock lock(mutex_);
    called_.wait(lock, [this] { return status_.has_value(); });
    return *status_;
  }
  bool undecided() {
    const std::lock_guard lock(mutex_);
    return !permitted_ && !status_;
  }

  void Submit(const Signer& signer, const std::vector<typename Operation::Item>& all,
              size_t bytes = 0) {
    this->items.assign(all.begin(), all.end());
    this->results.resize(all.size());
    signer.Submit(*this, bytes);
  }

  absl::StatusOr<size_t> reply_size = 0;
  // The items' statuses before and after they ran, and their outputs.
  std::vector<absl::Status> checked, released;
  std::vector<std::string> outputs;

 private:
  void Read() override {
    const std::lock_guard lock(mutex_);
    permitted_ = true;
    called_.notify_all();
  }
  void Finish(const absl::Status& status) override {
    const std::lock_guard lock(mutex_);
    // A copy of its own, since TSan cannot see a shared one's count, which the library keeps.
    status_ = status.ok() ? status : MakeError({status.code(), ReasonOf(status)}, status.message());
    called_.notify_all();
  }
  bool cancelled() const override { return false; }
  absl::StatusOr<size_t> MeasureReply(std::span<const ItemResult> results) override {
    for (const ItemResult& result : results) checked.push_back(result.status);
    return reply_size;
  }
  absl::Status WriteReply(std::span<const ItemResult> results) override {
    for (const ItemResult& result : results) {
      released.push_back(result.status);
      outputs.emplace_back(AsText(result.output));
    }
    return absl::OkStatus();
  }

  std::mutex mutex_;
  std::condition_variable called_;
  bool permitted_ = false;
  std::optional<absl::Status> status_;
};

}  // namespace stampede
