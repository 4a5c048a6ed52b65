#include "keystore/formats/policy_edit.h"

#include <algorithm>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "keystore/formats/policy_file.h"

namespace stampede {
namespace {

// ASCII `text` in the encoding of `file`, which Windows may have saved as UTF-16.
std::string EncodeLike(std::string_view file, std::string_view text) {
  const bool little_endian = file.starts_with("\xFF\xFE"),
             big_endian = file.starts_with("\xFE\xFF");
  std::string encoded;
  for (const char c : text) {
    encoded.append(big_endian ? 1 : 0, '\0').append(1, c).append(little_endian ? 1 : 0, '\0');
  }
  return encoded;
}

}  // namespace

absl::StatusOr<std::string> WithPrimary(std::string_view contents, uint32_t primary) {
  absl::StatusOr<Policy> wanted = ParsePolicyFile(contents);
  if (!wanted.ok()) return wanted.status();
  wanted->primary = primary;

  const auto encode = [&](std::string_view text) { return EncodeLike(contents, text); };
  const auto insert = [&](size_t position, std::string_view text) {
    return absl::StrCat(contents.substr(0, position), encode(text), contents.substr(position));
  };
  const std::string newline = absl::StrContains(contents, encode("\r\n")) ? "\r\n" : "\n";
  const std::string field = absl::StrCat("primary: ", primary);

  // yaml-cpp would drop the comments, so we edit the text, and the parser judges each attempt. The
  // last line, before any end marker and at any usual indent, suits all but a mapping in braces.
  std::vector<std::string> attempts;
  const size_t marker = contents.rfind(encode(newline + "..."));
  for (const size_t end : {contents.size(), std::min(marker, contents.size())}) {
    const bool at_line_start = contents.substr(0, end).ends_with(encode("\n"));
    for (size_t indent = 0; indent <= 8; ++indent) {
      const std::string line = std::string(indent, ' ') + field;
      attempts.push_back(insert(end, at_line_start ? line + newline : newline + line));
    }
  }
  if (const size_t brace = contents.rfind(encode("{")); brace != std::string_view::npos) {
    attempts.push_back(
        insert(brace + encode("{").size(), absl::StrCat("\"primary\": ", primary, ", ")));
  }
  for (const std::string& attempt : attempts) {
    if (ParsePolicyFile(attempt) == wanted) return attempt;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("cannot add `", field, "` to it; add that by hand"));
}

}  // namespace stampede
