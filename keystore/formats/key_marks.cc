#include "keystore/formats/key_marks.h"

#include <algorithm>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/tls/certificate.h"

namespace stampede {
namespace {

constexpr std::string_view kPurposeLabel = "Stampede purpose: ", kAlgLabel = "Stampede alg: ",
                           kCreatedLabel = "Stampede created: ";

// The word after `label`. Its line may have lost its end.
std::optional<std::string_view> ValueOf(std::string_view label, std::string_view text) {
  const size_t start = text.find(label);
  if (start == std::string_view::npos) return std::nullopt;
  text.remove_prefix(start + label.size());
  return text.substr(
      0, std::min({text.find_first_of(" \t\r\n"), text.find("-----"), text.find("Stampede ")}));
}

}  // namespace

void KeyMarks::NarrowToAlgorithm(std::string_view name) {
  for (const JoseAlgorithm& known : kJoseAlgorithms) {
    if (absl::EqualsIgnoreCase(name, known.name)) algorithm = &known;
  }
  signs &= algorithm != nullptr && algorithm->purpose == Purpose::kSign;
  decrypts &= algorithm != nullptr && algorithm->purpose == Purpose::kDecrypt;
}

std::string FormatMarks(const KeyMarks& marks) {
  std::string lines;
  if (marks.purpose) absl::StrAppend(&lines, kPurposeLabel, PurposeName(*marks.purpose), "\n");
  if (marks.algorithm != nullptr) absl::StrAppend(&lines, kAlgLabel, marks.algorithm->name, "\n");
  return lines;
}

std::string FormatCreation(const KeyMarks& marks) {
  return marks.created ? absl::StrCat(kCreatedLabel, FormatUtc(*marks.created), "\n") : "";
}

absl::StatusOr<KeyMarks> ParseMarks(std::string_view pem) {
  KeyMarks marks;
  if (const auto name = ValueOf(kAlgLabel, pem)) marks.NarrowToAlgorithm(*name);
  // Only a metric reads it, so a damaged one is no reason to refuse the key.
  if (absl::Time time; absl::ParseTime(absl::RFC3339_full, ValueOf(kCreatedLabel, pem).value_or(""),
                                       &time, nullptr)) {
    marks.created = time;
  }
  const std::optional<std::string_view> name = ValueOf(kPurposeLabel, pem);
  if (!name) return marks;
  for (const Purpose purpose : kAllPurposes) {
    if (*name == PurposeName(purpose)) marks.purpose = purpose;
  }
  if (marks.purpose) return marks;
  return absl::InvalidArgumentError(
      "its `Stampede purpose` line is damaged; the purposes are sign, decrypt and blind_sign");
}

}  // namespace stampede
