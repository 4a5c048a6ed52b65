#include "client/library/key_cache.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "client/wire.h"

namespace stampede {
namespace {

constexpr size_t kMaxEntries = 16384;
// Successive calls go to successive replicas.
constexpr int kMaxFetches = 8;
// While an old answer can serve, a caller does not wait out an outage.
constexpr int kRenewalAttempts = 5;

// A disabled primary's file may be gone, and asking again would not bring it back.
absl::Status CheckHas(const v1::Key& key, uint32_t version) {
  return version == 0 ? absl::OkStatus() : FindVersion(key, version).status();
}

}  // namespace

absl::StatusOr<std::shared_ptr<const v1::Key>> KeyCache::Get(const std::string& name,
                                                             uint32_t version,
                                                             const KeyTerms& terms) {
  const auto now = std::chrono::steady_clock::now();
  std::shared_ptr<const v1::Key> old;
  {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(name);
    if (found != entries_.end() && CheckHas(*found->second.key, version).ok() &&
        (terms.takes_expired || now - found->second.fetched < lifetime_)) {
      if (now - found->second.asked < std::min(terms.max_age, lifetime_)) return found->second.key;
      old = found->second.key;
      found->second.asked = now;
    }
  }
  absl::StatusOr<v1::Key> fetched =
      Fetch(name, version, terms.timeout, old == nullptr ? kUntilTheDeadline : kRenewalAttempts);
  if (!fetched.ok()) {
    if (old == nullptr) return fetched.status();
    const absl::Status& error = fetched.status();
    if (IsTransient(error)) return old;
    Forget(name);
    return error;
  }
  auto key = std::make_shared<const v1::Key>(*std::move(fetched));
  const std::scoped_lock lock(mutex_);
  if (entries_.size() >= kMaxEntries) entries_.clear();
  entries_[name] = {key, now, now};
  return key;
}

void KeyCache::Forget(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  entries_.erase(name);
}

absl::StatusOr<v1::Key> KeyCache::Fetch(const std::string& name, uint32_t version,
                                        std::optional<absl::Duration> timeout,
                                        int max_attempts) const {
  for (int fetches = 1;; ++fetches) {
    absl::StatusOr<v1::Key> key = connection_.GetKey(name, timeout, max_attempts);
    absl::Status status = key.ok() ? CheckHas(*key, version) : key.status();
    if (status.ok()) return key;
    if (!absl::IsNotFound(status) || fetches == kMaxFetches) return status;
    absl::SleepFor(absl::Milliseconds(5));  // A new channel may still be connecting to the others.
  }
}

}  // namespace stampede
