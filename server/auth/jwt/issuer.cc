#include "server/auth/jwt/issuer.h"

#include <chrono>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "base/quoted.h"

namespace stampede::jwt {
namespace {

using namespace std::chrono_literals;

// Between two readings: the least, and for an issuer on the network what is added unless a token
// names a key that is not known.
constexpr auto kFilePause = 1s, kNetworkPause = 2s, kAfterSuccess = 58s, kAfterFailure = 8s;
// How long a reading that lacks a key refuses it: past a client's round of a dozen replicas.
constexpr auto kAbsenceHolds = 15s;
constexpr size_t kMostUnknownKeys = 1024;

}  // namespace

absl::StatusOr<std::shared_ptr<Issuer>> Issuer::Open(const KeySource& source) {
  std::shared_ptr<Issuer> issuer(new Issuer(source));
  if (source.is_local()) {
    absl::StatusOr<JwkSet> keys = source.Read();
    if (!keys.ok()) return keys.status();
    issuer->Apply(std::move(keys), Clock().Now());
    return issuer;
  }
  if (absl::Status status = source.CheckCredentials(); !status.ok()) return status;
  return issuer;
}

void Issuer::Succeed(const Issuer& predecessor) {
  if (&predecessor == this || source_.is_local()) return;
  const std::scoped_lock lock(mutex_, predecessor.mutex_);
  keys_ = predecessor.keys_;
}

absl::Status Issuer::Verify(const Token& token) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const JwkSet> keys = keys_;
  if (!keys->HasKeyFor(token)) return RefuseUnknownKey(token);
  lock.unlock();
  return keys->Verify(token);
}

absl::Status Issuer::RefuseUnknownKey(const Token& token) {
  hurry_ = true;
  hurried_.notify_one();
  // Forgetting can only have a caller try again.
  if (first_named_.size() >= kMostUnknownKeys) first_named_.clear();
  const Time now = Clock().Now();
  const Time first_named =
      first_named_.try_emplace(absl::HashOf(token.kid, token.algorithm->name), now).first->second;
  if (last_reading_ && first_named < last_reading_->began &&
      now < last_reading_->ended + kAbsenceHolds) {
    return absl::UnauthenticatedError("the JWT's issuer has no key for its kid and alg");
  }
  return absl::UnavailableError(
      last_outcome_.ok() || last_reading_
          ? "the server is fetching the keys of the JWT's issuer; try again"
          : "the server cannot read the keys of the JWT's issuer; its log says why");
}

Issuer::News Issuer::TakeNews() {
  const std::lock_guard lock(mutex_);
  return std::exchange(news_, {});
}

void Issuer::Follow() {
  if (!thread_.joinable())
    thread_ = std::jthread([this](const std::stop_token& stop) { Run(stop); });
}

void Issuer::Run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    hurry_ = false;
    const Time began = Clock().Now();
    lock.unlock();
    absl::StatusOr<JwkSet> reading = source_.Read(stop);
    lock.lock();
    Apply(std::move(reading), began);
    hurried_.wait_for(lock, stop, source_.is_local() ? kFilePause : kNetworkPause,
                      [] { return false; });
    if (source_.is_local()) continue;
    hurried_.wait_for(lock, stop, last_reading_ ? kAfterSuccess : kAfterFailure,
                      [this] { return hurry_; });
  }
}

void Issuer::Apply(absl::StatusOr<JwkSet> reading, Time began) {
  absl::Status outcome = reading.status();
  last_reading_ = reading.ok() ? std::optional(Interval{began, Clock().Now()}) : std::nullopt;
  if (reading.ok()) {
    // Even an empty set applies, or an issuer could not withdraw its last key.
    if (reading->empty()) {
      outcome = absl::InvalidArgumentError(
          "its set has no key for signatures that is P-256, P-384, P-521, or RSA of 2,047 bits or "
          "more");
    }
    news_.withdrew_a_key |= !reading->Covers(*keys_);
    keys_ = std::make_shared<const JwkSet>(*std::move(reading));
  }
  if (std::exchange(last_outcome_, outcome) != outcome && !outcome.ok()) {
    news_.fault = absl::UnavailableError(
        absl::StrCat("the keys of the issuer ", Quoted(source_.issuer), ": ", outcome.message()));
  }
}

}  // namespace stampede::jwt
