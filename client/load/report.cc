#include "client/load/report.h"

#include <array>
#include <chrono>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/table.h"

namespace stampede {
namespace {

using Json = nlohmann::ordered_json;

struct Percentile {
  const char* name;
  const char* json_name;
  int per_mille;
};
constexpr std::array<Percentile, 4> kPercentiles = {
    {{"p50", "p50", 500}, {"p99", "p99", 990}, {"p99.9", "p999", 999}, {"max", "max", 1000}}};

double Milliseconds(const LatencyHistogram& latency, const Percentile& percentile) {
  return std::chrono::duration<double, std::milli>(latency.Percentile(percentile.per_mille))
      .count();
}

double ItemsPerSecond(const LoadReport& report) {
  return report.result.tally.succeeded / absl::ToDoubleSeconds(report.plan.duration);
}

std::set<int> KeySizes(const LoadPlan& plan) {
  std::set<int> sizes;
  for (const LoadKey& key : plan.keys) sizes.insert(key.bits);
  return sizes;
}

std::string Count(int64_t count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string DescribeWork(const LoadPlan& plan) {
  const Scheme& scheme = plan.scheme;
  return absl::StrCat(PurposeName(scheme.operation),
                      scheme.padding ? absl::StrCat(", ", PaddingName(*scheme.padding)) : "",
                      scheme.hash ? absl::StrCat(", ", HashName(*scheme.hash)) : "", ", ",
                      Count(plan.keys.size(), "key"), " of ", absl::StrJoin(KeySizes(plan), "/"),
                      " bits");
}

std::string DescribeCalls(const LoadPlan& plan) {
  return absl::StrCat(Count(plan.batch, "item"), " each, ", plan.rate ? "up to " : "",
                      plan.concurrency, " in flight on ", Count(plan.connections, "connection"));
}

std::string DescribeLatency(const LatencyHistogram& latency) {
  if (latency.count() == 0) return "no call that started in the measured time succeeded";
  return absl::StrJoin(kPercentiles, ", ", [&](std::string* text, const Percentile& percentile) {
    absl::StrAppendFormat(text, "%s %.2f ms", percentile.name, Milliseconds(latency, percentile));
  });
}

Json LatencyAsJson(const LatencyHistogram& latency) {
  Json json;
  if (latency.count() == 0) return json;
  for (const Percentile& percentile : kPercentiles) {
    json[percentile.json_name] = Milliseconds(latency, percentile);
  }
  return json;
}

}  // namespace

std::string DescribeFailures(const LoadTally& tally) {
  return absl::StrJoin(tally.failures, ", ", [](std::string* text, const auto& entry) {
    const auto& [failure, items] = entry;
    absl::StrAppend(text, items, " ", absl::StatusCodeToString(failure.code));
    if (!failure.reason.empty()) absl::StrAppend(text, " (", failure.reason, ")");
  });
}

std::string ReportAsTable(const LoadReport& report) {
  const LoadPlan& plan = report.plan;
  const LoadTally& tally = report.result.tally;
  Table rows;
  for (const v1::EngineInfo& engine : report.server.engines()) {
    rows.push_back({"Engine", absl::StrFormat("%s: %s, %s", engine.kind(), engine.device(),
                                              engine.arithmetic())});
  }
  rows.push_back({"Work", DescribeWork(plan)});
  rows.push_back({"Calls", DescribeCalls(plan)});
  if (plan.rate) {
    rows.push_back({"Offered", absl::StrFormat("%.0f items/s, short by %s never sent", *plan.rate,
                                               Count(tally.unsent, "item"))});
  }
  rows.push_back({"Rate", absl::StrFormat("%.0f items/s (%d in %s)", ItemsPerSecond(report),
                                          tally.succeeded, absl::FormatDuration(plan.duration))});
  rows.push_back({"Latency", DescribeLatency(tally.latency)});
  rows.push_back({"Failed", tally.failures.empty() ? "none" : DescribeFailures(tally)});
  rows.push_back({"Verified", Count(report.result.verified, "sample") + " against OpenSSL"});
  return FormatTable(rows);
}

std::string ReportAsJson(const LoadReport& report) {
  const LoadPlan& plan = report.plan;
  const LoadTally& tally = report.result.tally;
  Json engines = Json::array();
  for (const v1::EngineInfo& engine : report.server.engines()) {
    engines.push_back({{"kind", engine.kind()},
                       {"device", engine.device()},
                       {"arithmetic", engine.arithmetic()}});
  }
  std::map<std::string, int64_t> errors;
  for (const auto& [failure, items] : tally.failures) {
    errors[absl::StatusCodeToString(failure.code)] += items;
  }
  const Json json = {
      {"server_version", report.server.version()},
      {"engines", engines},
      {"operation", PurposeName(plan.scheme.operation)},
      {"padding", plan.scheme.padding ? Json(PaddingName(*plan.scheme.padding)) : Json()},
      {"hash", plan.scheme.hash ? Json(HashName(*plan.scheme.hash)) : Json()},
      {"keys", plan.keys.size()},
      {"key_bits", KeySizes(plan)},
      {"batch", plan.batch},
      {"concurrency", plan.concurrency},
      {"connections", plan.connections},
      {"warmup_seconds", absl::ToDoubleSeconds(plan.warmup)},
      {"duration_seconds", absl::ToDoubleSeconds(plan.duration)},
      {"offered_items_per_second", plan.rate ? Json(*plan.rate) : Json()},
      {"items_per_second", ItemsPerSecond(report)},
      {"latency_ms", LatencyAsJson(tally.latency)},
      {"succeeded", tally.succeeded},
      {"failed", tally.failed()},
      {"errors", errors},
      {"failure_latency_ms", LatencyAsJson(tally.failure_latency)},
      {"unsent", tally.unsent},
      {"verified", report.result.verified},
  };
  return json.dump(2) + "\n";
}

}  // namespace stampede
