#include "server/telemetry/usage_metrics.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "server/telemetry/label.h"

namespace stampede {
namespace {

prometheus::Family<prometheus::Counter>& FamilyBy(std::string_view label,
                                                  prometheus::Registry& registry) {
  return prometheus::BuildCounter()
      .Name(absl::StrCat("stampede_", label, "_operations_total"))
      .Help(absl::StrCat("Private items on loaded keys, by ", label, "."))
      .Register(registry);
}

}  // namespace

UsageMetrics::UsageMetrics(prometheus::Registry& registry, size_t most)
    : most_(most),
      keys_{"key", FamilyBy("key", registry)},
      identities_{"identity", FamilyBy("identity", registry)} {}

void UsageMetrics::Flush() {
  const std::lock_guard lock(flushing_);
  for (const auto& [names, counts] : recent_.TakeAll()) {
    const auto& [identity, operation, key] = names;
    Add(keys_, key, operation, counts);
    Add(identities_, identity.empty() ? "(anyone)" : identity, operation, counts);
  }
}

void UsageMetrics::Add(Dimension& dimension, const std::string& name, const std::string& operation,
                       UsageCounter::Counts counts) const {
  if (dimension.names.size() < most_) dimension.names.insert(name);
  const std::string label = dimension.names.contains(name) ? AsLabel(name) : "(other)";
  for (const auto& [outcome, count] : {std::pair{"ok", counts.ok}, {"failed", counts.failed}}) {
    dimension.family.Add({{dimension.label, label}, {"operation", operation}, {"outcome", outcome}})
        .Increment(static_cast<double>(count));
  }
}

}  // namespace stampede
