#include "client/token.h"

#include <openssl/rand.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/secret_bytes.h"
#include "client/files.h"

namespace stampede {
namespace {

constexpr size_t kRandomBytes = 32;
constexpr size_t kMaxTokenSize = 16384;  // Room for a JWT with many claims.

absl::StatusOr<std::string> ToToken(std::string_view text, std::string_view source) {
  const std::string_view token =
      absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xef\xbb\xbf"));
  if (token.empty()) return absl::InvalidArgumentError(absl::StrCat(source, " holds no token"));
  if (token.size() > kMaxTokenSize || !std::ranges::all_of(token, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(
        absl::StrCat(source, " must hold only a token: one word of up to ", kMaxTokenSize,
                     " ASCII characters, not saved as UTF-16"));
  }
  return std::string(token);
}

}  // namespace

std::string NewToken() {
  SecretBytes random(kRandomBytes);
  CHECK_EQ(RAND_priv_bytes(random.data(), kRandomBytes), 1);
  return "stampede_" + absl::WebSafeBase64Escape(AsText(random));
}

absl::StatusOr<std::string> ReadTokenFile(const std::string& path) {
  std::string text;
  absl::Status status = ReadPieces(path, [&](std::string_view piece) {
    text += piece;
    if (text.size() <= 2 * kMaxTokenSize) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat(path, " is too large to be a token"));
  });
  // A path with the start of one of our tokens, or of a JWT, is a token in the wrong place.
  if (!status.ok() && (path.starts_with("stampede_") || path.starts_with("eyJ"))) {
    return absl::Status(status.code(),
                        "cannot read the token's file; give its path, not the token");
  }
  if (!status.ok()) return status;
  return ToToken(text, path);
}

absl::StatusOr<std::string> TokenFromEnvironment() {
  const char* text = std::getenv("STAMPEDE_TOKEN");
  if (text == nullptr || *text == '\0') return "";
  return ToToken(text, "STAMPEDE_TOKEN");
}

}  // namespace stampede
