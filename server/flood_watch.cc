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
  refused_[AccountOf(caller)] = {caller, {items, now + kMemory}};
}

std::optional<FloodWatch::Forecast> FloodWatch::ForecastOf(CallerId caller) const {
  const Time now = clock_.Now();
  const std::lock_guard lock(mutex_);
  const Account& account = refused_[AccountOf(caller)];
  const bool flood = paid_off_at_ > now + kBurst;
  if (!flood || account.caller != caller) return {};
  return Extrapolate(account.guess, caller, now);
}

bool FloodWatch::HasPileUp(CallerId caller) const {
  const Time now = clock_.Now();
  const std::lock_guard lock(mutex_);
  return ArrivingOf(caller, now) >= kPileUpBatches;
}

void FloodWatch::RecordPiledUp(CallerId caller, int items) {
  const Time now = clock_.Now();
  const std::lock_guard lock(mutex_);
  const auto found = lines_.find(caller);
  if (found == lines_.end()) return;
  Line& line = found->second;
  line.smallest = line.sampled == 0 ? items : std::min(line.smallest, items);
  if (++line.sampled < kPileUpBatches) return;
  line.guess = {line.smallest, now + kMemory};
  line.sampled = 0;
}

std::optional<FloodWatch::Forecast> FloodWatch::PileUpForecastOf(CallerId caller) const {
  const Time now = clock_.Now();
  const std::lock_guard lock(mutex_);
  if (ArrivingOf(caller, now) < kPileUpBatches) return {};
  return Extrapolate(lines_.at(caller).guess, caller, now);
}

int FloodWatch::ArrivingOf(CallerId caller, Time now) const {
  const auto line = lines_.find(caller);
  if (line == lines_.end()) return 0;
  int batches = 0;
  for (const Cohort& cohort : line->second.cohorts) {
    if (cohort.period >= PeriodOf(now) - 1) batches += cohort.batches;
  }
  return batches;
}

std::optional<FloodWatch::Forecast> FloodWatch::Extrapolate(const Guess& guess, CallerId caller,
                                                            Time now) const {
  if (guess.forgotten_at <= now) return {};
  return Forecast{guess.items, (int64_t{1} + ArrivingOf(caller, now)) * guess.items};
}

FloodWatch::Arrival::Arrival(FloodWatch& watch, CallerId caller) : watch_(watch), caller_(caller) {
  const std::lock_guard lock(watch_.mutex_);
  period_ = PeriodOf(watch_.clock_.Now());  // Under the lock, so that periods never go back.
  Line& line = watch_.lines_[caller_];
  ++line.live;
  Cohort& cohort = line.cohorts[period_ % 2];
  if (cohort.period != period_) cohort = {.period = period_};
  ++cohort.batches;
}

FloodWatch::Arrival::~Arrival() {
  const std::lock_guard lock(watch_.mutex_);
  const auto line = watch_.lines_.find(caller_);
  Cohort& cohort = line->second.cohorts[period_ % 2];
  if (cohort.period == period_) --cohort.batches;
  if (--line->second.live == 0) watch_.lines_.erase(line);
}

}  // namespace stampede
