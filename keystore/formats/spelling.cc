#include "keystore/formats/spelling.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "base/utf8.h"

namespace stampede {
namespace {

constexpr int kMaxLayers = 8;

bool IsText(std::string_view text) {
  return std::ranges::none_of(
      text, [](char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c); });
}

bool IsQuoted(std::string_view text) {
  return text.size() > 1 && (text[0] == '"' || text[0] == '\'') && text.ends_with(text[0]);
}

// Takes the JSON escape of an ASCII character off the start of `text`, if it has one.
std::optional<char> ConsumeEscape(std::string_view& text) {
  constexpr std::string_view kEscapes = "nrt\\/\"", kMeanings = "\n\r\t\\/\"";
  if (text.size() < 2 || text[0] != '\\') return std::nullopt;
  if (const size_t index = kEscapes.find(text[1]); index != std::string_view::npos) {
    text.remove_prefix(2);
    return kMeanings[index];
  }
  uint32_t code = 0;
  if (text[1] != 'u' || text.size() < 6 || !absl::SimpleHexAtoi(text.substr(2, 4), &code) ||
      code >= 0x80) {
    return std::nullopt;
  }
  text.remove_prefix(6);
  return static_cast<char>(code);
}

// The strings of a JSON object keep their escapes, which are its parser's to undo.
SecretBytes Unescape(std::string_view text) {
  const bool is_json = text.starts_with('{');
  SecretBytes plain;
  for (bool in_string = false; !text.empty();) {
    const std::string_view rest = text;
    if (const std::optional<char> meant = ConsumeEscape(text); !meant) {
      in_string ^= is_json && text[0] == '"';
      plain.push_back(text[0]);
      text.remove_prefix(1);
    } else if (in_string) {
      plain.insert(plain.end(), rest.begin(), rest.end() - text.size());
    } else {
      plain.push_back(*meant);
    }
  }
  return plain;
}

// Nothing if there is no layer.
std::optional<SecretBytes> WithoutOuterLayer(const SecretBytes& contents) {
  if (SecretBytes utf8 = AsUtf8(contents); utf8 != contents) return utf8;
  const std::string_view text = absl::StripAsciiWhitespace(AsText(contents));
  if (text.empty() || !IsText(text)) return std::nullopt;
  // The notes around sound PEM may hold anything.
  if (absl::StrContains(text, "-----BEGIN ") && !absl::StrContains(text, "-----\\") &&
      !IsQuoted(text)) {
    return std::nullopt;
  }
  if (IsQuoted(text)) return SecretBytes(text.begin() + 1, text.end() - 1);
  if (SecretBytes plain = Unescape(text); plain.size() < text.size()) return plain;
  return FromBase64(text);
}

}  // namespace

SecretBytes Unwrap(ByteView contents) {
  SecretBytes bare(contents.begin(), contents.end());
  for (int i = 0; i < kMaxLayers; ++i) {
    std::optional<SecretBytes> inner = WithoutOuterLayer(bare);
    if (!inner) break;
    bare = *std::move(inner);
  }
  return bare;
}

std::optional<SecretBytes> FromBase64(std::string_view text) {
  std::string buffer(text.size() + 4, '\0');  // Long enough never to be replaced.
  std::optional<SecretBytes> bytes;
  if (absl::Base64Unescape(text, &buffer) || absl::WebSafeBase64Unescape(text, &buffer)) {
    bytes.emplace(buffer.begin(), buffer.end());
  }
  buffer.resize(buffer.capacity());
  Wipe(buffer.data(), buffer.size());
  return bytes;
}

}  // namespace stampede
