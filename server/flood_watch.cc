#include "server/flood_watch.h"

#include <algorithm>

#include "absl/hash/hash.h"

namespace stampede {
namespace {

constexpr Duration TimeToPayOff(int64_t bytes) {
  return Duration(std::chrono::seconds(bytes)) / FloodWatch::kBytesPerSecond;
}
constexpr Duration kBurst = TimeToPayOff(FloodWatch::kBurstBytes);

}  // namespace

size_t FloodWatch::AccountOf(CallerId caller) { return absl::HashOf(caller) % kAccounts; }

void FloodWatch::RecordRefusal(CallerId caller, int items, size_t bytes) {
  const Time now = clock_.Now();
  const std::lock_guard lock(mutex_);
  paid_off_at_ = std::min(std::max(paid_off_at_, now) + TimeToPayOff(static_cast<int64_t>(bytes)),
                          now + kBurst + kMemory);
  Account& account = accounts_[AccountOf(caller)];
  account.refused_caller = caller;
  account.refused_items = items;
  account.forgotten_at = now + kMemory;
}

std::optional<FloodWatch::Forecast> FloodWatch::ForecastOf(CallerId caller) const {
  const Time now = clock_.Now();
  const std::lock_guard lock(mutex_);
  const Account& account = accounts_[AccountOf(caller)];
  const bool flood = paid_off_at_ > now + kBurst;
  if (!flood || account.refused_caller != caller || account.forgotten_at <= now) return {};
  return Forecast{account.refused_items, account.batches_coming};
}

void FloodWatch::AddComing(CallerId caller, int batches) {
  const std::lock_guard lock(mutex_);
  accounts_[AccountOf(caller)].batches_coming += batches;
}

}  // namespace stampede
