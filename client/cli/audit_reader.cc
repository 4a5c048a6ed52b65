#include "client/cli/audit_reader.h"

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/quoted.h"
#include "base/secret_json.h"
#include "base/sha256.h"

namespace stampede {
namespace {

constexpr size_t kMostFindings = 100;

uint64_t NumberOf(const boost::json::value* value) {
  return value != nullptr && value->is_int64() && value->get_int64() > 0 ? value->get_int64() : 0;
}

}  // namespace

void AuditReader::Read(std::string_view line, std::string_view file, uint64_t number) {
  line = absl::StripAsciiWhitespace(absl::StripPrefix(line, kByteOrderMark));
  if (line.empty()) return;
  const boost::json::value json = ParseSecretJson(line, JsonDialect::kStrict);
  const auto text = [&](std::string_view name) { return std::string(TextOf(Member(json, name))); };
  const std::string event = text("audit");
  if (event.empty()) {
    ++other_lines_;  // If it was one of the log's, the next shows a gap.
    return;
  }
  ++lines_;
  const std::string replica = text("replica");
  const auto add = [&](uint64_t& count, const auto&... words) {
    if (++count > kMostFindings) return;
    findings_.push_back(
        absl::StrCat(file, ":", number, ": replica ", Quoted(replica), ": ", words...));
  };
  const auto note = [&](const auto&... words) { add(notes_, words...); };
  const auto fault = [&](const auto&... words) { add(faults_, words...); };
  const std::string hash = absl::BytesToHexString(AsText(Sha256(AsBytes(line))));

  const uint64_t seq = NumberOf(Member(json, "seq"));
  const auto [entry, is_first] = chains_.try_emplace(replica);
  Chain& chain = entry->second;
  if (event == "start" && seq == 1) {
    if (!starts_.insert(hash).second)
      fault("this start is repeated, so its lines would count twice");
    if (!is_first && !chain.stopped)
      note("it starts anew with no stop, so lines after number ", chain.seq, " may be lost");
  } else if (Member(json, "prev") == nullptr) {
    fault("the line has no hash of the one before");
  } else if (is_first && !partial_) {
    fault("its lines begin at number ", seq, "; give the earlier files too, or --partial");
  } else if (is_first) {
    note("its lines begin at number ", seq, ", so earlier ones are not checked");
  } else if (seq != chain.seq + 1) {
    fault("number ", seq, " follows ", chain.seq,
          ", so lines are missing, repeated or out of order");
  } else if (text("prev") != chain.hash) {
    fault("its hash of number ", chain.seq, " does not match, so one of the two was edited");
  }
  chain = {seq, hash, event == "stop"};

  if (event != "usage" && event != "operation") return;
  Counts& counts = usage_[{text("time").substr(0, period_size_), text("identity"),
                           text("operation"), text("key")}];
  if (event == "operation") ++(text("outcome") == "OK" ? counts.ok : counts.failed);
  counts.ok += NumberOf(Member(json, "ok"));
  counts.failed += NumberOf(Member(json, "failed"));
}

void AuditReader::Finish() {
  if (other_lines_ > 0)
    findings_.push_back(
        absl::StrCat("Lines that are not the audit log's, or are cut short: ", other_lines_));
  for (const auto& [replica, chain] : chains_) {
    findings_.push_back(absl::StrCat("Replica ", Quoted(replica), " ends ",
                                     chain.stopped ? "with its stop" : "with no stop",
                                     " at number ", chain.seq, ", whose SHA-256 is ", chain.hash));
  }
}

}  // namespace stampede
