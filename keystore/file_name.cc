#include "keystore/file_name.h"

#include <algorithm>
#include <array>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace stampede {
namespace {

constexpr std::array kKeyEndings = {"pem", "key", "der", "p12", "pfx", "jwk"};
constexpr std::array kPolicyEndings = {"yaml", "yml"};
constexpr std::array kCertificateEndings = {"crt", "cer", "cert"};

bool IsDigits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit);
}

// The digits of a final ".v12", or nothing.
std::string_view VersionDigits(std::string_view stem) {
  const size_t dot = stem.rfind('.');
  if (dot == std::string_view::npos) return {};
  const std::string_view last = stem.substr(dot + 1);
  const bool is_version =
      (last.starts_with('v') || last.starts_with('V')) && IsDigits(last.substr(1));
  return is_version ? last.substr(1) : std::string_view();
}

}  // namespace

absl::Status CheckKeyName(std::string_view name) {
  const auto is_allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.';
  };
  if (name.empty() || name.size() > kMaxKeyNameSize || !std::ranges::all_of(name, is_allowed)) {
    return absl::InvalidArgumentError(absl::StrCat("a key's name must be 1 to ", kMaxKeyNameSize,
                                                   " ASCII letters, digits, '_', '-' and '.'"));
  }
  if (name.starts_with('.') || !VersionDigits(name).empty()) {
    return absl::InvalidArgumentError(
        "a key's name must not start with a dot, or end in a version such as .v2");
  }
  return absl::OkStatus();
}

std::optional<uint32_t> ParseVersion(std::string_view digits) {
  uint32_t version = 0;
  if (!IsDigits(digits) || digits.starts_with('0') || !absl::SimpleAtoi(digits, &version)) {
    return std::nullopt;
  }
  return version;
}

absl::StatusOr<ParsedFileName> ParseFileName(std::string_view file_name) {
  if (file_name.starts_with('.')) return ParsedFileName{.kind = FileKind::kHidden};
  const size_t dot = file_name.rfind('.');
  if (dot == std::string_view::npos) return ParsedFileName{.kind = FileKind::kUnknown};
  const std::string ending = absl::AsciiStrToLower(file_name.substr(dot + 1));
  if (ending == "wrapped") return ParsedFileName{.kind = FileKind::kHidden};
  std::string_view name = file_name.substr(0, dot);
  const std::string_view digits = VersionDigits(name);

  ParsedFileName parsed;
  if (absl::c_linear_search(kKeyEndings, ending)) {
    const std::optional<uint32_t> version = digits.empty() ? 1 : ParseVersion(digits);
    if (!version) {
      return absl::InvalidArgumentError(
          "versions run from .v1 to .v4294967295, with no leading zero; rename the file");
    }
    parsed = {.kind = FileKind::kKey, .version = *version};
  } else if (absl::c_linear_search(kPolicyEndings, ending)) {
    parsed = {.kind = digits.empty() ? FileKind::kPolicy : FileKind::kVersionedPolicy};
  } else if (absl::c_linear_search(kCertificateEndings, ending)) {
    // A certificate tells its version by its key, and a bad name is merely that of no key.
    parsed = {.kind = FileKind::kCertificates};
  } else {
    return ParsedFileName{.kind = FileKind::kUnknown};
  }

  if (!digits.empty()) name.remove_suffix(digits.size() + 2);
  if (absl::Status status = CheckKeyName(name);
      !status.ok() && parsed.kind != FileKind::kCertificates) {
    return status;
  }
  parsed.key_name = name;
  return parsed;
}

std::string KeyFileName(std::string_view key_name, uint32_t version) {
  return version == 1 ? absl::StrCat(key_name, ".pem")
                      : absl::StrCat(key_name, ".v", version, ".pem");
}

std::string PolicyFileName(std::string_view key_name) { return absl::StrCat(key_name, ".yaml"); }

}  // namespace stampede
