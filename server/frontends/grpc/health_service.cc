#include "server/frontends/grpc/health_service.h"

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "server/core/errors.h"
#include "server/frontends/grpc/signer_service.h"
#include "server/frontends/grpc/wire.h"
#include "server/frontends/grpc/wire_fields.h"

namespace stampede {
namespace {

// health.proto's HealthCheckResponse.ServingStatus.
enum ServingStatus : uint8_t { kServing = 1, kNotServing = 2, kServiceUnknown = 3 };
// A request that has been arriving for so long gives way to the next.
constexpr std::chrono::milliseconds kStall(250);
// The only field of both the request and the response.
constexpr uint32_t kField = 1;

SecretBytes Response(ServingStatus status) { return {Varint(kField), status}; }

}  // namespace

// Apart from parsing its request, it acts only under the service's lock.
class HealthService::HealthCall final : public Call {
 public:
  HealthCall(HealthService& service, bool watches) : service_(service), watches_(watches) {}

  // Tells a watcher of a change, or ends its call if it has gone.
  void Update() {
    if (!watching_ || writing_) return;
    if (closed()) {
      watching_ = false;
      EndWithError(absl::CancelledError());
    } else if (std::exchange(told_, status()) != status()) {
      writing_ = true;
      StartWrite(Response(status()));
    }
  }

 private:
  void OnHeaders() override {
    began_ = Clock().Now();
    const std::lock_guard lock(service_.mutex_);
    const auto& [limit, reading] = service_.reading_;
    if (reading.size() < limit || began_ - reading.front()->began_ > kStall) {
      Join(service_.reading_);
      return StartRead();
    }
    knows_name_ = true;
    Join(watches_ ? service_.unread_watches_ : service_.unread_checks_);
    Answer();
  }

  // Reads to the stream's end, since until then gRPC would buffer whatever else is sent.
  void OnRead(bool has_message) override {
    if (has_message && !knows_name_) {
      std::string_view name;
      const bool parsed = ForEachField(message(), [&](uint32_t tag, uint32_t, ByteView bytes) {
        if (tag == Delimited(kField)) name = AsText(bytes);
      });
      knows_name_ = parsed && (name.empty() || name == kSignerServiceName);
      DropMessage();
      return StartRead();
    }
    DropMessage();
    const std::lock_guard lock(service_.mutex_);
    if (has_message || !knows_name_) return EndWithError(MissingRequest(Shape::kSingle));
    Join(service_.read_);
    Answer();
  }

  void Answer() {
    watching_ = watches_;
    if (watches_) return Update();
    if (status() == kServiceUnknown) return EndWithError(absl::NotFoundError("unknown service"));
    EndWithReply(Response(status()));
  }

  void OnWritten() override {
    const std::lock_guard lock(service_.mutex_);
    writing_ = false;
    Update();
  }

  void OnClosed() override {
    const std::lock_guard lock(service_.mutex_);
    Leave();
    Update();
  }

  ServingStatus status() const {
    if (!*knows_name_) return kServiceUnknown;
    return service_.serving_ ? kServing : kNotServing;
  }

  void Join(Crowd& crowd) {
    auto& [limit, calls] = crowd;
    Leave();
    if (closed()) return;
    if (calls.size() == limit) {
      calls.front()->context().TryCancel();
      calls.front()->Leave();
    }
    list_ = &calls;
    place_ = calls.insert(calls.end(), this);
  }

  void Leave() {
    if (list_ != nullptr) std::exchange(list_, nullptr)->erase(place_);
  }

  HealthService& service_;
  const bool watches_;
  Time began_;
  std::optional<bool> knows_name_;  // Once the request has come.
  bool watching_ = false, writing_ = false;
  std::optional<ServingStatus> told_;
  std::list<HealthCall*>* list_ = nullptr;
  std::list<HealthCall*>::iterator place_;
};

HealthService::HealthService() {
  Add("/grpc.health.v1.Health/Check", 1,
      [this] { return new HealthCall(*this, /*watches=*/false); });
  Add("/grpc.health.v1.Health/Watch", 1,
      [this] { return new HealthCall(*this, /*watches=*/true); });
}

void HealthService::ReportServing(bool serving) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(serving_, serving) == serving) return;
  for (const Crowd* crowd : {&unread_watches_, &read_}) {
    for (HealthCall* call : crowd->calls) call->Update();
  }
}

}  // namespace stampede
