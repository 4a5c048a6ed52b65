#include "server/telemetry/traces/settings.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"

namespace stampede {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

struct Variable {
  bool Is(std::string_view word) const { return absl::EqualsIgnoreCase(value, word); }

  std::string name, value;  // An empty one is unset.
};

std::optional<std::string> PercentDecoded(std::string_view text) {
  std::string decoded, byte;
  for (size_t sign = 0; (sign = text.find('%')) != text.npos; text.remove_prefix(sign + 3)) {
    if (!absl::HexStringToBytes(text.substr(sign + 1, 2), &byte) || byte.empty())
      return std::nullopt;
    absl::StrAppend(&decoded, text.substr(0, sign), byte);
  }
  return decoded.append(text);
}

// Keeps the first fault.
class Reader {
 public:
  explicit Reader(const TraceSettings::Environment& environment) : environment_(environment) {}

  const absl::Status& status() const { return status_; }
  void Refuse(const Variable& variable, std::string_view cause) {
    status_.Update(absl::InvalidArgumentError(absl::StrCat(variable.name, " ", cause)));
  }
  template <class T, class Target>
  void Keep(absl::StatusOr<T> read, Target& target) {
    status_.Update(read.status());
    if (read.ok()) target = *std::move(read);
  }

  Variable Get(std::string_view suffix) const {
    const std::string name = absl::StrCat("OTEL_", suffix);
    return {name, std::string(absl::StripAsciiWhitespace(
                      absl::NullSafeStringView(environment_(name.c_str()))))};
  }
  // The one for traces wins over the one for all signals.
  Variable OfExporter(std::string_view suffix) const {
    Variable own = Get(absl::StrCat("EXPORTER_OTLP_TRACES_", suffix));
    return own.value.empty() ? Get(absl::StrCat("EXPORTER_OTLP_", suffix)) : std::move(own);
  }

  size_t Number(const Variable& variable, size_t usual) {
    constexpr size_t kMost = 1'000'000;
    if (variable.value.empty()) return usual;
    size_t number = 0;
    if (absl::SimpleAtoi(variable.value, &number) && number > 0 && number <= kMost) return number;
    Refuse(variable, absl::StrCat("is not a number from 1 to ", kMost));
    return usual;
  }
  Duration Milliseconds(const Variable& variable, Duration usual) {
    return std::chrono::milliseconds(Number(variable, usual / std::chrono::milliseconds(1)));
  }

  // NAME=VALUE,NAME=VALUE, in which %XX is a byte.
  Pairs List(const Variable& variable) {
    Pairs pairs;
    for (const std::string_view entry :
         absl::StrSplit(variable.value, ',', absl::SkipWhitespace())) {
      const std::pair<std::string_view, std::string_view> parts =
          absl::StrSplit(entry, absl::MaxSplits('=', 1));
      const std::string_view name = absl::StripAsciiWhitespace(parts.first);
      std::optional<std::string> value = PercentDecoded(absl::StripAsciiWhitespace(parts.second));
      if (name.empty() || !absl::StrContains(entry, '=') || !value) {
        Refuse(variable, "is not a list such as name=value,other=two%20words");
      }
      pairs.emplace_back(name, std::move(value).value_or(""));
    }
    return pairs;
  }

 private:
  const TraceSettings::Environment& environment_;
  absl::Status status_;
};

Sampler ReadSampler(Reader& reader) {
  const Variable kind = reader.Get("TRACES_SAMPLER"), argument = reader.Get("TRACES_SAMPLER_ARG");
  if (kind.value.empty()) return {};
  const std::string lower = absl::AsciiStrToLower(kind.value);
  std::string_view name = lower;
  Sampler sampler = {.follows_parent = absl::ConsumePrefix(&name, "parentbased_")};
  if (name == "always_off") {
    sampler.ratio = 0;
  } else if (name == "traceidratio") {
    if (!argument.value.empty() && !(absl::SimpleAtod(argument.value, &sampler.ratio) &&
                                     sampler.ratio >= 0 && sampler.ratio <= 1)) {
      reader.Refuse(argument, "is not a ratio from 0 to 1");
    }
  } else if (name != "always_on") {
    reader.Refuse(kind,
                  "is not always_on, always_off or traceidratio, with or without parentbased_");
  }
  return sampler;
}

Url ReadEndpoint(Reader& reader, bool uses_grpc) {
  Variable endpoint = reader.OfExporter("ENDPOINT");
  std::string& text = endpoint.value;
  if (text.empty()) text = uses_grpc ? "http://localhost:4317" : "http://localhost:4318";
  if (uses_grpc && !absl::StrContains(text, "://")) {
    text.insert(0, reader.OfExporter("INSECURE").Is("true") ? "http://" : "https://");
  }
  if (!absl::StrContains(endpoint.name, "TRACES"))
    text = absl::StrCat(absl::StripSuffix(text, "/"), "/v1/traces");
  absl::StatusOr<Url> url = Url::Parse(text);
  if (!url.ok()) reader.Refuse(endpoint, url.status().message());
  return std::move(url).value_or(Url());
}

void ReadCollector(Reader& reader, TraceSettings& settings) {
  const Variable protocol = reader.OfExporter("PROTOCOL"), headers = reader.OfExporter("HEADERS");
  settings.uses_grpc = protocol.Is("grpc");
  if (!settings.uses_grpc && !protocol.Is("") && !protocol.Is("http/protobuf"))
    reader.Refuse(protocol, "is not grpc or http/protobuf");
  HttpRequest& collector = settings.collector;
  collector.url = ReadEndpoint(reader, settings.uses_grpc);
  collector.timeout = reader.Milliseconds(reader.OfExporter("TIMEOUT"), collector.timeout);
  collector.headers = reader.List(headers);
  for (auto& [name, value] : collector.headers) {
    absl::AsciiStrToLower(&name);
    if (name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") != name.npos ||
        !std::ranges::all_of(value, absl::ascii_isprint)) {
      reader.Refuse(headers, "has a character that a header cannot");
    }
  }
  if (const Variable file = reader.OfExporter("CERTIFICATE"); !file.value.empty())
    reader.Keep(ReadAuthorities(file.name, file.value), collector.authorities);
  if (const Variable file = reader.OfExporter("CLIENT_CERTIFICATE"); !file.value.empty()) {
    auto identity = ReadTlsIdentity(file.value, reader.OfExporter("CLIENT_KEY").value, absl::Now());
    if (!identity.ok())
      reader.Refuse(file, absl::StrCat("and its key: ", identity.status().message()));
    reader.Keep(std::move(identity), collector.identity);
  }
}

}  // namespace

absl::StatusOr<std::optional<TraceSettings>> TraceSettings::Read(const Environment& environment) {
  Reader reader(environment);
  const Variable exporter = reader.Get("TRACES_EXPORTER");
  if (reader.Get("SDK_DISABLED").Is("true") || exporter.Is("none") ||
      (exporter.Is("") && reader.OfExporter("ENDPOINT").Is(""))) {
    return std::nullopt;
  }
  if (!exporter.Is("") && !exporter.Is("otlp")) reader.Refuse(exporter, "is not otlp or none");

  TraceSettings settings;
  ReadCollector(reader, settings);
  Tracer::Options& tracer = settings.tracer;
  tracer.sampler = ReadSampler(reader);
  tracer.delay = reader.Milliseconds(reader.Get("BSP_SCHEDULE_DELAY"), tracer.delay);
  tracer.max_queue = reader.Number(reader.Get("BSP_MAX_QUEUE_SIZE"), tracer.max_queue);
  tracer.max_export = std::min(
      tracer.max_queue, reader.Number(reader.Get("BSP_MAX_EXPORT_BATCH_SIZE"), tracer.max_export));
  for (auto& [name, value] : reader.List(reader.Get("RESOURCE_ATTRIBUTES")))
    settings.resource[name] = std::move(value);
  if (const Variable name = reader.Get("SERVICE_NAME"); !name.Is(""))
    settings.resource["service.name"] = name.value;
  if (!reader.status().ok()) return reader.status();
  return settings;
}

}  // namespace stampede
