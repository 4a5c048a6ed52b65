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
  const auto& [owner, rate] = grants.quota();
  if (rate == Quota::kAnyRate || items == 0) return absl::OkStatus();
  const int64_t cost = static_cast<int64_t>(items) * std::nano::den, burst = rate * std::nano::den;

  std::unique_lock lock(mutex_);
  Account& account = accounts_[owner];
  const int64_t rested =
      std::clamp<int64_t>((now - account.at).count(), 0, account.spent / rate + 1);
  account = {std::max<int64_t>(0, account.spent - rested * rate), std::max(now, account.at)};
  const int64_t excess = account.spent + (cost > burst ? std::nano::den : cost) - burst;
  if (excess <= 0) {
    if (charge) account.spent += cost;
    return absl::OkStatus();
  }
  const std::chrono::nanoseconds wait((excess + rate - 1) / rate);
  lock.unlock();
  const auto retry_after = std::chrono::ceil<std::chrono::milliseconds>(wait);
  return WithRetryAfter(Error(reason::kQuotaExceeded, Quoted(owner), " is held to ", rate,
                              " items a second; try again in ", retry_after.count(), " ms"),
                        retry_after);
}

}  // namespace stampede
