#include "client/agent/metrics.h"

#include <prometheus/text_serializer.h>

#include <chrono>

#include "client/errors.h"
#include "proto/version.h"
#include "server/telemetry/process_metrics.h"

namespace stampede::agent {

Metrics::Metrics()
    : server_up_(&prometheus::BuildGauge()
                      .Name("stampede_agent_server_up")
                      .Help("1 while a server answers the agent's identity.")
                      .Register(registry_)
                      .Add({})) {
  prometheus::BuildGauge()
      .Name("stampede_agent_build_info")
      .Help("Always 1; the label gives the release.")
      .Register(registry_)
      .Add({{"version", std::string(kVersion)}})
      .Set(1);
  auto& counts = prometheus::BuildCounter()
                     .Name("stampede_agent_operations_total")
                     .Help("Items and questions answered.")
                     .Register(registry_);
  auto& durations = prometheus::BuildHistogram()
                        .Name("stampede_agent_duration_seconds")
                        .Help("Time from an item's arrival until its answer is ready.")
                        .Register(registry_);
  const prometheus::Histogram::BucketBoundaries buckets = {0.0005, 0.001, 0.0025, 0.005, 0.01,
                                                           0.025,  0.1,   0.5,    2.5,   10};
  for (size_t protocol = 0; protocol < kProtocols.size(); ++protocol) {
    Series& series = protocols_[protocol];
    series.duration = &durations.Add({{"protocol", kProtocols[protocol]}}, buckets);
    for (size_t operation = 0; operation < kOperations.size(); ++operation) {
      for (size_t outcome = 0; outcome < kOutcomes.size(); ++outcome) {
        series.counts[operation][outcome] = &counts.Add({{"protocol", kProtocols[protocol]},
                                                         {"operation", kOperations[operation]},
                                                         {"outcome", kOutcomes[outcome]}});
      }
    }
  }
}

void Metrics::Record(Protocol protocol, Operation operation, const absl::Status& status,
                     Time start) {
  const Series& series = protocols_[static_cast<size_t>(protocol)];
  const size_t outcome = status.ok() ? 0 : 1 + static_cast<size_t>(IsTransient(status));
  series.counts[static_cast<size_t>(operation)][outcome]->Increment();
  series.duration->Observe(std::chrono::duration<double>(Clock().Now() - start).count());
}

std::string Metrics::Scrape() const {
  return prometheus::TextSerializer().Serialize(registry_.Collect()) + ScrapeProcess();
}

}  // namespace stampede::agent
