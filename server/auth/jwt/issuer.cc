#include "server/auth/jwt/issuer.h"

#include <chrono>

#include "absl/strings/str_cat.h"
#include "base/quoted.h"

namespace stampede::jwt {
namespace {

using namespace std::chrono_literals;

// Between two readings: the least, and for an issuer on the network what is added unless a token
// asks for a key that is not known.
constexpr auto kFilePause = 1s, kNetworkPause = 2s, kAfterSuccess = 58s, kAfterFailure = 8s;

}  // namespace

Issuer::State Issuer::state() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

Issuer::News Issuer::TakeNews() {
  const std::lock_guard lock(mutex_);
  return std::exchange(news_, {});
}

void Issuer::Follow() {
  const std::lock_guard lock(mutex_);
  if (!thread_.joinable())
    thread_ = std::jthread([this](const std::stop_token& stop) { Run(stop); });
}

void Issuer::AfterNextReading(absl::AnyInvocable<void() &&> then) {
  {
    const std::lock_guard lock(mutex_);
    waiting_.push_back(std::move(then));
  }
  asked_.notify_one();
  Follow();
}

void Issuer::Run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested() || !waiting_.empty()) {
    auto served = std::exchange(waiting_, {});
    lock.unlock();
    absl::StatusOr<JwkSet> reading = source_.Read(stop);
    const bool succeeded = reading.ok();
    lock.lock();
    Apply(std::move(reading));
    lock.unlock();
    for (auto& then : served) std::move(then)();
    lock.lock();
    asked_.wait_for(lock, stop, source_.is_local() ? kFilePause : kNetworkPause,
                    [] { return false; });
    if (source_.is_local()) continue;
    asked_.wait_for(lock, stop, succeeded ? kAfterSuccess : kAfterFailure,
                    [this] { return !waiting_.empty(); });
  }
}

void Issuer::Apply(absl::StatusOr<JwkSet> reading) {
  absl::Status outcome = reading.status();
  state_.is_current = reading.ok();
  if (reading.ok()) {
    // Even an empty set applies, or an issuer could not withdraw its last key.
    if (reading->empty()) {
      outcome = absl::InvalidArgumentError(
          "its set has no key for signatures that is P-256, P-384, P-521, or RSA of 2,048 bits or "
          "more");
    }
    news_.withdrew_a_key |= !reading->Covers(*state_.keys);
    state_.keys = std::make_shared<const JwkSet>(*std::move(reading));
  }
  if (std::exchange(last_outcome_, outcome) != outcome && !outcome.ok()) {
    news_.fault = absl::UnavailableError(
        absl::StrCat("the keys of the issuer ", Quoted(source_.issuer), ": ", outcome.message()));
  }
}

}  // namespace stampede::jwt
