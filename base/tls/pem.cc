#include "base/tls/pem.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/file.h"

namespace stampede {
namespace {

constexpr std::string_view kDashes = "-----";

// The start of `line` that belongs on a line of its own.
std::string_view FirstPiece(std::string_view line) {
  if (!line.starts_with(kDashes)) return line.substr(0, line.find("-----END "));
  const size_t close = line.find(kDashes, kDashes.size());
  return close == std::string_view::npos ? line : line.substr(0, close + kDashes.size());
}

}  // namespace

SecretBytes TidyPem(std::string_view text) {
  SecretBytes pem;
  for (std::string_view line : absl::StrSplit(text, absl::ByAnyChar("\r\n"))) {
    while (!(line = absl::StripAsciiWhitespace(line)).empty()) {
      if (absl::ConsumePrefix(&line, kByteOrderMark)) continue;
      const std::string_view piece = FirstPiece(line);
      line.remove_prefix(piece.size());
      pem.insert(pem.end(), piece.begin(), piece.end());
      // An encrypted PKCS#1 key needs one blank line, after its headers.
      pem.insert(pem.end(), piece.starts_with("DEK-Info:") ? 2 : 1, '\n');
    }
  }
  return pem;
}

}  // namespace stampede
