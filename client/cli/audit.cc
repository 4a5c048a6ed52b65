#include <iostream>
#include <nlohmann/json.hpp>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/cli/audit_reader.h"
#include "client/cli/commands.h"
#include "client/table.h"

namespace stampede {
namespace {

constexpr size_t kLongestLine = size_t{1} << 20;

absl::Status ReadLines(const std::string& file, AuditReader& reader) {
  std::string unfinished;
  uint64_t number = 0;
  absl::Status status = ReadPieces(file, [&](std::string_view piece) {
    for (size_t end = 0; (end = piece.find('\n')) != std::string_view::npos;
         piece.remove_prefix(end + 1)) {
      reader.Read(unfinished.append(piece.substr(0, end)), file, ++number);
      unfinished.clear();
    }
    if (unfinished.append(piece).size() <= kLongestLine) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat(file, ": line ", number + 1, " exceeds the limit of 1 MiB"));
  });
  if (status.ok()) reader.Read(unfinished, file, ++number);
  return status;
}

// A spreadsheet would run a cell that starts like a formula.
void AppendCell(std::string* line, const std::string& cell) {
  const bool is_formula = cell.find_first_of("=+-@\t\r") == 0;
  absl::StrAppend(line, "\"", is_formula ? "'" : "", absl::StrReplaceAll(cell, {{"\"", "\"\""}}),
                  "\"");
}

std::string Format(const AuditReader::Usage& usage, AuditOptions::Format format) {
  Table rows = {{"PERIOD", "IDENTITY", "OPERATION", "KEY", "OK", "FAILED"}};
  std::string csv = "period,identity,operation,key,ok,failed\r\n";
  auto json = nlohmann::ordered_json::array();
  for (const auto& [names, counts] : usage) {
    const auto& [start, identity, operation, key] = names;
    const std::string period = start.empty() ? "all" : start;
    rows.push_back(
        {period, identity, operation, key, absl::StrCat(counts.ok), absl::StrCat(counts.failed)});
    absl::StrAppend(&csv, absl::StrJoin(std::span(rows.back()).first(4), ",", AppendCell), ",",
                    counts.ok, ",", counts.failed, "\r\n");
    json.push_back({{"period", period},
                    {"identity", identity},
                    {"operation", operation},
                    {"key", key},
                    {"ok", counts.ok},
                    {"failed", counts.failed}});
  }
  if (format == AuditOptions::Format::kTable) return FormatTable(rows);
  if (format == AuditOptions::Format::kCsv) return csv;
  return json.dump(2, ' ', /*ensure_ascii=*/true,
                   nlohmann::ordered_json::error_handler_t::replace) +
         "\n";
}

}  // namespace

absl::Status RunAudit(const AuditOptions& options) {
  AuditReader reader(static_cast<size_t>(options.period), options.partial);
  for (const std::string& file : options.files) {
    if (absl::Status status = ReadLines(file, reader); !status.ok()) return status;
  }
  if (reader.lines() == 0) {
    return absl::InvalidArgumentError(
        "found no line of an audit log; give the server's standard output, in UTF-8 and with "
        "nothing before each line's {");
  }
  reader.Finish();
  for (const std::string& finding : reader.findings()) std::cerr << Printable(finding) << "\n";
  absl::Status status = Print(Format(reader.usage(), options.format));
  if (!status.ok() || reader.faults() == 0) return status;
  return absl::DataLossError(absl::StrCat("gaps and edits in the log: ", reader.faults()));
}

}  // namespace stampede
