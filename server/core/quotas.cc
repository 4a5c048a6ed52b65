#include "server/core/quotas.h"

#include <algorithm>
#include <chrono>

#include "server/core/errors.h"

namespace stampede {

absl::Status Quotas::Spend(const Grants& grants, size_t items, Time now) {
  return Judge(grants, items, /*charge=*/true, now);
}

absl::Status Quotas::Check(const Grants& grants, Time now) {
  return Judge(grants, 1, /*charge=*/false, now);
}

absl::Status Quotas::Judge(const Grants& grants, size_t items, bool charge, Time now) {
  constexpr Duration kBurst = std::chrono::seconds(1);
  const uint32_t rate = grants.max_rate();
  if (rate == Grants::kAnyRate || items == 0) return absl::OkStatus();
  const Duration cost = kBurst * static_cast<int64_t>(items) / rate;

  std::unique_lock lock(mutex_);
  Time& rested_at = rested_at_[grants.identity()];
  rested_at = std::max(rested_at, now);
  const Duration wait = (rested_at - now) + (cost > kBurst ? Duration() : cost) - kBurst;
  if (wait <= Duration()) {
    if (charge) rested_at += cost;
    return absl::OkStatus();
  }
  lock.unlock();
  const auto retry_after = std::chrono::ceil<std::chrono::milliseconds>(wait);
  return WithRetryAfter(Error(reason::kQuotaExceeded, Quoted(grants.identity()), " is held to ",
                              rate, " items a second; try again in ", retry_after.count(), " ms"),
                        retry_after);
}

}  // namespace stampede
