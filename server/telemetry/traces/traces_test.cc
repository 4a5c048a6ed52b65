#include <gmock/gmock.h>

#include <atomic>
#include <future>
#include <map>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "server/telemetry/traces/settings.h"
#include "server/telemetry/traces/tracer.h"

namespace stampede {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;
using Variables = std::map<std::string, std::string>;

constexpr char kRequestId[] = "01234567-89ab-4def-8123-456789abcdef";
const std::string kTrace(32, 'a'), kSpan(16, 'b');

std::string Parent(std::string_view flags) {
  return absl::StrCat("00-", kTrace, "-", kSpan, "-", flags);
}

absl::StatusOr<std::optional<TraceSettings>> Read(const Variables& variables) {
  return TraceSettings::Read([&](const char* name) {
    return variables.contains(name) ? variables.at(name).c_str() : nullptr;
  });
}

TEST(SamplerTest, AParentDecidesUnlessTheSamplerIgnoresIt) {
  const auto trace = Sampler{.ratio = 0}.Sample({Parent("01"), "a=b"}, kRequestId);
  ASSERT_NE(trace, nullptr);
  EXPECT_EQ(trace->trace_id, kTrace);
  EXPECT_EQ(trace->parent_id, kSpan);
  EXPECT_EQ(trace->trace_state, "a=b");
  EXPECT_EQ(Sampler().Sample({Parent("02")}, kRequestId), nullptr);
  EXPECT_EQ((Sampler{false, 0}.Sample({Parent("01")}, kRequestId)), nullptr);
  EXPECT_NE((Sampler{false, 1}.Sample({Parent("00")}, kRequestId)), nullptr);
}

TEST(SamplerTest, AMalformedParentStartsATraceNamedAfterTheRequest) {
  for (const std::string& parent :
       {std::string(), Parent("1"), Parent("01-more"), Parent("0G"), "ff" + Parent("01").substr(2),
        absl::StrCat("00-", std::string(32, '0'), "-", kSpan, "-01"),
        absl::StrCat("00-", kTrace, "-", std::string(16, '0'), "-01"),
        absl::StrCat("00-", std::string(32, 'A'), "-", kSpan, "-01")}) {
    const auto trace = Sampler().Sample({parent, "a=b"}, kRequestId);
    EXPECT_EQ(trace->trace_id, "0123456789ab4def8123456789abcdef") << parent;
    EXPECT_EQ(trace->parent_id + trace->trace_state, "") << parent;
  }
  EXPECT_EQ(Sampler().Sample({"01" + Parent("01-more").substr(2)}, kRequestId)->trace_id, kTrace);
}

TEST(SamplerTest, TakesItsRatioOfEvenlySpreadIds) {
  int sampled = 0;
  for (int i = 0; i < 4096; ++i) {
    const std::string id = absl::StrFormat("01234567-89ab-4def-8123-%03x000000000", i);
    sampled += Sampler{.ratio = 0.25}.Sample({}, id) != nullptr ? 1 : 0;
  }
  EXPECT_EQ(sampled, 1024);
}

TEST(TracerTest, AStalledCollectorLosesWhatDoesNotFitAndBlocksNobody) {
  std::promise<void> stalled, release;
  std::atomic<size_t> sent = 0, lost = 0;
  {
    Tracer tracer(
        {.max_queue = 4, .max_export = 2, .delay = std::chrono::hours(1)},
        [&](std::span<const CallTrace> calls, const std::stop_token& /*stop*/) {
          if (sent.fetch_add(calls.size()) > 0) return absl::OkStatus();
          stalled.set_value();
          release.get_future().wait();
          return absl::UnavailableError("stalled");
        },
        [&](size_t calls) { lost += calls; });
    for (int i = 0; i < 2; ++i) tracer.Add({});
    stalled.get_future().wait();
    for (int i = 0; i < 7; ++i) tracer.Add({});
    EXPECT_EQ(lost, 3);
    release.set_value();
  }
  EXPECT_EQ(sent, 6);
  EXPECT_EQ(lost, 5);
}

TEST(TraceSettingsTest, AreOffUnlessAsked) {
  const Variables::value_type endpoint = {"OTEL_EXPORTER_OTLP_ENDPOINT", "http://collector"};
  for (const Variables& variables : {Variables(), Variables{{"OTEL_SERVICE_NAME", "signer"}},
                                     Variables{endpoint, {"OTEL_SDK_DISABLED", "TRUE"}},
                                     Variables{endpoint, {"OTEL_TRACES_EXPORTER", "none"}}}) {
    EXPECT_FALSE(Read(variables).value().has_value());
  }
  EXPECT_THAT(Read({{"OTEL_TRACES_EXPORTER", "otlp"}}).value()->collector.url,
              FieldsAre(false, "localhost", "4318", "/v1/traces"));
}

TEST(TraceSettingsTest, FollowTheStandardVariables) {
  Variables variables = {{"OTEL_EXPORTER_OTLP_ENDPOINT", "https://[::1]/otel/"},
                         {"OTEL_EXPORTER_OTLP_HEADERS", "Authorization = Basic%20YQ==, a=b"},
                         {"OTEL_RESOURCE_ATTRIBUTES", "service.name=loses,zone=%C3%A9"},
                         {"OTEL_SERVICE_NAME", "signer"},
                         {"OTEL_TRACES_SAMPLER", "parentbased_traceidratio"},
                         {"OTEL_TRACES_SAMPLER_ARG", "0.01"}};
  const TraceSettings settings = Read(variables).value().value();
  EXPECT_THAT(settings.collector.url, FieldsAre(true, "[::1]", "443", "/otel/v1/traces"));
  EXPECT_THAT(settings.collector.headers,
              ElementsAre(Pair("authorization", "Basic YQ=="), Pair("a", "b")));
  EXPECT_THAT(settings.resource, ElementsAre(Pair("service.name", "signer"), Pair("zone", "é")));
  EXPECT_THAT(settings.tracer.sampler, FieldsAre(true, 0.01));

  variables["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = "http://other:1/whole?a=b";
  EXPECT_THAT(Read(variables).value()->collector.url, FieldsAre(false, "other", "1", "/whole?a=b"));
}

TEST(TraceSettingsTest, AFaultNamesItsVariableAndNotTheValue) {
  const Variables faults = {{"OTEL_EXPORTER_OTLP_ENDPOINT", "http://user:secret@collector"},
                            {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "secret:4318"},
                            {"OTEL_EXPORTER_OTLP_HEADERS", "a=secret%0D%0Ab: c"},
                            {"OTEL_EXPORTER_OTLP_TRACES_HEADERS", "secret%"},
                            {"OTEL_EXPORTER_OTLP_PROTOCOL", "secret"},
                            {"OTEL_EXPORTER_OTLP_CERTIFICATE", "/absent"},
                            {"OTEL_TRACES_SAMPLER", "secret"},
                            {"OTEL_BSP_MAX_QUEUE_SIZE", "0"}};
  for (const auto& fault : faults) {
    EXPECT_THAT(Read({fault, {"OTEL_TRACES_EXPORTER", "otlp"}}).status().message(),
                AllOf(HasSubstr(fault.first), Not(HasSubstr("secret"))));
  }
}

}  // namespace
}  // namespace stampede
