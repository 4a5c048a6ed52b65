#include "server/flood_watch.h"

#include <algorithm>

#include "absl/hash/hash.h"

namespace stampede {
namespace {

constexpr Duration TimeToPayOff(int64_t bytes) {
  return Duration(std::chrono::seconds(bytes)) / FloodWatch::kBytesPerSecond;
}
constexpr Duration kBurst = TimeToPayOff(FloodWatch::kBurstBytes);

int64_t PeriodOf(Time time) { return time.time_since_epoch() / FloodWatch::kMemory; }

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
  int64_t batches = 1;
  for (const Cohort& cohort : account.arriving) {
    if (cohort.period >= PeriodOf(now) - 1) batches += cohort.batches;
  }
  return Forecast{account.refused_items, batches * account.refused_items};
}

FloodWatch::Cohort& FloodWatch::CohortOf(CallerId caller, int64_t period) {
  return accounts_[AccountOf(caller)].arriving[period % 2];
}

FloodWatch::Arrival::Arrival(FloodWatch& watch, CallerId caller) : watch_(watch), caller_(caller) {
  const std::lock_guard lock(watch_.mutex_);
  period_ = PeriodOf(watch_.clock_.Now());  // Under the lock, so that periods never go back.
  Cohort& cohort = watch_.CohortOf(caller_, period_);
  if (cohort.period != period_) cohort = {.period = period_};
  ++cohort.batches;
}

FloodWatch::Arrival::~Arrival() {
  const std::lock_guard lock(watch_.mutex_);
  Cohort& cohort = watch_.CohortOf(caller_, period_);
  if (cohort.period == period_) --cohort.batches;
}

}  // namespace stampede
