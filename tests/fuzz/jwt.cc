// What callers and issuers send: JWTs and JWK Sets. Mutations go to the JSON, not to its base64.
#include "absl/log/check.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "rsa/test_keys.h"
#include "server/auth/jwt/jwk_set.h"
#include "server/auth/jwt/token.h"
#include "tests/fuzz/target.h"

namespace stampede::fuzz {
namespace {

// `lines` has one for each part.
std::string Compact(std::string_view lines) {
  return absl::StrJoin(absl::StrSplit(lines, '\n'), ".",
                       [](std::string* out, std::string_view part) {
                         out->append(absl::WebSafeBase64Escape(part));
                       });
}

std::vector<std::string> TokenSeeds() {
  const std::string claims = R"({"iss":"i","sub":"s","aud":["a","b"],"exp":4e9,"nbf":1})";
  return {absl::StrCat(R"({"alg":"PS256","kid":"r"})", "\n", claims, "\n", std::string(256, 'a')),
          absl::StrCat(R"({"alg":"ES256"})", "\n", claims, "\n", std::string(64, 'a'))};
}

// The point is the generator of P-256.
std::vector<std::string> SetSeeds() {
  return {
      absl::StrCat(R"({"keys":[{"kty":"RSA","kid":"r","use":"sig","e":"AQAB","n":")",
                   absl::WebSafeBase64Escape(AsText(TestKey(1024, 1024)->public_key().modulus())),
                   R"("},{"kty":"EC","crv":"P-256","alg":"ES256","key_ops":["verify"],)"
                   R"("x":"axfR8uEsQkf4vOblY6RA8ncDfYEt6zOg9KE5RdiYwpY",)"
                   R"("y":"T-NC4v4af5uO5-tKfA-eFivOM1drMV7Oy7ZAaDe_UfU"}]})")};
}

// No seed is signed, so nothing may verify.
bool RunToken(std::string_view input) {
  static const jwt::JwkSet keys = jwt::JwkSet::Parse(SetSeeds()[0]).value();
  CHECK(!jwt::Token::Parse(input).ok() || jwt::Token::HasItsForm(input));
  const std::string text = Compact(input);
  const absl::StatusOr<jwt::Token> token = jwt::Token::Parse(text);
  if (!token.ok()) {
    CHECK(absl::IsUnauthenticated(token.status()));
    CheckMessage(token.status());
    return false;
  }
  CHECK(!token->issuer.empty() && !token->subject.empty() && !token->audiences.empty());
  CHECK(!keys.Verify(*token).ok());
  return keys.HasKeyFor(*token);
}

bool RunSet(std::string_view input) {
  const absl::StatusOr<jwt::JwkSet> keys = jwt::JwkSet::Parse(input);
  if (!keys.ok()) {
    CheckMessage(keys.status());
    return false;
  }
  CHECK(keys->Covers(*keys));
  for (const std::string& seed : TokenSeeds()) {
    const std::string text = Compact(seed);
    CHECK(!keys->Verify(jwt::Token::Parse(text).value()).ok());
  }
  return !keys->empty();
}

}  // namespace

const Target kJwt = {"jwt", TokenSeeds, RunToken};
const Target kJwkSet = {"jwk_set", SetSeeds, RunSet};

}  // namespace stampede::fuzz
