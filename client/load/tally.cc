#include "client/load/tally.h"

namespace stampede {

void LoadTally::AddSuccesses(const Window& window, LoadClock::time_point start,
                             LoadClock::time_point finish, int items) {
  if (items == 0) return;
  if (window.Contains(finish)) succeeded += items;
  if (window.Contains(start)) latency.Record(finish - start);
}

void LoadTally::AddFailures(const Window& window, LoadClock::time_point finish,
                            const Failure& failure, int items) {
  if (finish >= window.begin) failures[failure] += items;
}

void LoadTally::TimeFailedCall(const Window& window, LoadClock::time_point start,
                               LoadClock::time_point finish) {
  if (window.Contains(start)) failure_latency.Record(finish - start);
}

void LoadTally::Merge(const LoadTally& other) {
  succeeded += other.succeeded;
  for (const auto& [failure, items] : other.failures) failures[failure] += items;
  unsent += other.unsent;
  latency.Merge(other.latency);
  failure_latency.Merge(other.failure_latency);
}

int64_t LoadTally::failed() const {
  int64_t total = 0;
  for (const auto& [failure, items] : failures) total += items;
  return total;
}

}  // namespace stampede
