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
  accounts_[AccountOf(caller)].refused = {caller, items, now + kMemory};
}

std::optional<FloodWatch::Forecast> FloodWatch::ForecastOf(CallerId caller) const {
  const Time now = clock_.Now();
  const std::lock_guard lock(mutex_);
  const Account& account = accounts_[AccountOf(caller)];
  const bool flood = paid_off_at_ > now + kBurst;
  if (!flood || !account.refused.HoldsFor(caller, now)) return {};
  return account.ForecastFrom(account.refused, now);
}

bool FloodWatch::HasBacklog(CallerId caller) const {
  const Time now = clock_.Now();
  const std::lock_guard lock(mutex_);
  return accounts_[AccountOf(caller)].ArrivingAt(now) >= kBacklogBatches;
}

void FloodWatch::RecordBacklogged(CallerId caller, int items) {
  const Time now = clock_.Now();
  const std::lock_guard lock(mutex_);
  Account& account = accounts_[AccountOf(caller)];
  Sample& sample = account.unfinished;
  if (sample.caller != caller) sample = {.caller = caller};
  sample.items += items;
  if (++sample.batches < kBacklogBatches) return;
  account.backlogged = {caller, sample.items / sample.batches, now + kMemory};
  sample = {};
}

std::optional<FloodWatch::Forecast> FloodWatch::BacklogForecastOf(CallerId caller) const {
  const Time now = clock_.Now();
  const std::lock_guard lock(mutex_);
  const Account& account = accounts_[AccountOf(caller)];
  if (account.ArrivingAt(now) < kBacklogBatches || !account.backlogged.HoldsFor(caller, now))
    return {};
  return account.ForecastFrom(account.backlogged, now);
}

int FloodWatch::Account::ArrivingAt(Time now) const {
  int batches = 0;
  for (const Cohort& cohort : arriving) {
    if (cohort.period >= PeriodOf(now) - 1) batches += cohort.batches;
  }
  return batches;
}

FloodWatch::Forecast FloodWatch::Account::ForecastFrom(const Guess& guess, Time now) const {
  return {guess.items, (int64_t{1} + ArrivingAt(now)) * guess.items};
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
