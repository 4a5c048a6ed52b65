#include "server/auth/jwt/token.h"

#include <algorithm>
#include <array>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/secret_json.h"

namespace stampede::jwt {
namespace {

namespace json = boost::json;
using enum Hash;

// Those that SPIFFE allows. With HMAC, whoever has the public key could sign.
constexpr std::array<Algorithm, 9> kAlgorithms = {{
    {"RS256", kSha256},
    {"RS384", kSha384},
    {"RS512", kSha512},
    {"PS256", kSha256, "", true},
    {"PS384", kSha384, "", true},
    {"PS512", kSha512, "", true},
    {"ES256", kSha256, "P-256"},
    {"ES384", kSha384, "P-384"},
    {"ES512", kSha512, "P-521"},
}};

absl::Status Fault(std::string_view cause) {
  return absl::UnauthenticatedError(absl::StrCat("the JWT's ", cause));
}

// Blanks and padding would give one token countless spellings, each to be verified and kept.
bool FromBase64(std::string_view part, std::string& bytes) {
  const auto in_alphabet = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; };
  return std::ranges::all_of(part, in_alphabet) && absl::WebSafeBase64Unescape(part, &bytes);
}

json::value Decode(std::string_view part) {
  std::string text;
  if (!FromBase64(part, text)) return nullptr;
  return ParseSecretJson(text, JsonDialect::kStrict);
}

// Seconds since 1970, within four-digit years.
std::optional<absl::Time> TimeOf(const json::value* claim) {
  constexpr double kYear10000 = 253'402'300'800;
  if (claim == nullptr || !claim->is_number()) return std::nullopt;
  const auto seconds = claim->to_number<double>();
  if (seconds < 0 || seconds >= kYear10000) return std::nullopt;
  return absl::UnixEpoch() + absl::Seconds(seconds);
}

absl::Status ReadHeader(const json::value& header, Token& token) {
  if (!header.is_object()) return Fault("header is not a JSON object in base64url");
  token.algorithm = std::ranges::find(kAlgorithms, TextOf(Member(header, "alg")), &Algorithm::name);
  if (token.algorithm == kAlgorithms.end()) {
    return Fault("alg is not RS, PS or ES with 256, 384 or 512");
  }
  if (Member(header, "crit") != nullptr) return Fault("header has crit, and none is understood");
  token.kid = TextOf(Member(header, "kid"));
  return absl::OkStatus();
}

absl::Status ReadClaims(const json::value& claims, Token& token) {
  if (!claims.is_object()) return Fault("claims are not a JSON object in base64url");
  token.issuer = TextOf(Member(claims, "iss"));
  if (token.issuer.empty()) return Fault("iss is missing or is not text");
  token.subject = TextOf(Member(claims, "sub"));
  if (token.subject.empty()) return Fault("sub is missing or is not text");

  const json::value* audience = Member(claims, "aud");
  if (audience != nullptr && audience->is_array()) {
    for (const json::value& each : audience->get_array())
      token.audiences.emplace_back(TextOf(&each));
  } else {
    token.audiences.emplace_back(TextOf(audience));
  }
  if (token.audiences.empty() || std::ranges::any_of(token.audiences, &std::string::empty)) {
    return Fault("aud is missing, or is not text or a list of texts");
  }

  const std::optional<absl::Time> expiry = TimeOf(Member(claims, "exp"));
  if (!expiry) return Fault("exp is missing or is not a time in seconds");
  token.expiry = *expiry;
  if (const json::value* claim = Member(claims, "nbf")) {
    const std::optional<absl::Time> start = TimeOf(claim);
    if (!start) return Fault("nbf is not a time in seconds");
    token.not_before = *start;
  }
  return absl::OkStatus();
}

}  // namespace

bool Token::HasItsForm(std::string_view text) { return std::ranges::count(text, '.') == 2; }

absl::StatusOr<Token> Token::Parse(std::string_view text) {
  if (!HasItsForm(text)) return Fault("parts are not three");
  const std::vector<std::string_view> parts = absl::StrSplit(text, '.');
  Token token = {.signed_part = AsBytes(text.substr(0, text.rfind('.')))};
  if (absl::Status status = ReadHeader(Decode(parts[0]), token); !status.ok()) return status;
  if (absl::Status status = ReadClaims(Decode(parts[1]), token); !status.ok()) return status;
  if (!FromBase64(parts[2], token.signature)) {
    return Fault("signature is not base64url");
  }
  return token;
}

}  // namespace stampede::jwt
