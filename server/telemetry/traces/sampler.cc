#include "server/telemetry/traces/sampler.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"

namespace stampede {
namespace {

constexpr size_t kMaxStateSize = 512;

struct Parent {
  std::string_view trace_id, span_id;
  bool sampled;
};

uint64_t HexValue(std::string_view digits) {
  uint64_t value = 0;
  return absl::SimpleHexAtoi(digits, &value) ? value : 0;
}

std::optional<Parent> ParseParent(std::string_view text) {
  constexpr std::string_view kForm = "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx";
  const auto fits = [](char form, char c) {
    return form == '-' ? c == '-' : absl::ascii_isxdigit(c) && !absl::ascii_isupper(c);
  };
  if (!std::ranges::equal(kForm, text.substr(0, kForm.size()), fits) || text.starts_with("ff"))
    return std::nullopt;
  // Later versions may add fields.
  if (text.size() > kForm.size() && (text.starts_with("00") || text[kForm.size()] != '-'))
    return std::nullopt;
  const Parent parent = {text.substr(3, 32), text.substr(36, 16),
                         HexValue(text.substr(53, 2)) % 2 == 1};
  const auto is_zero = [](std::string_view id) { return id.find_first_not_of('0') == id.npos; };
  if (is_zero(parent.trace_id) || is_zero(parent.span_id)) return std::nullopt;
  return parent;
}

// From 0 to below 1. The last 48 bits of a trace's ID are random, as are those of a UUID.
double RankOf(std::string_view id) {
  return static_cast<double>(HexValue(id.substr(id.size() - 12))) * 0x1p-48;
}

}  // namespace

std::unique_ptr<CallTrace> Sampler::Sample(TraceHeaders headers,
                                           std::string_view request_id) const {
  const std::optional<Parent> parent = ParseParent(headers.parent);
  const bool sampled = parent && follows_parent
                           ? parent->sampled
                           : RankOf(parent ? parent->trace_id : request_id) < ratio;
  if (!sampled) return nullptr;
  auto trace = std::make_unique<CallTrace>();
  trace->request_id = request_id;
  if (!parent) {
    trace->trace_id = absl::StrReplaceAll(request_id, {{"-", ""}});
    return trace;
  }
  trace->trace_id = parent->trace_id;
  trace->parent_id = parent->span_id;
  if (headers.state.size() <= kMaxStateSize &&
      std::ranges::all_of(headers.state, absl::ascii_isprint))
    trace->trace_state = headers.state;
  return trace;
}

}  // namespace stampede
