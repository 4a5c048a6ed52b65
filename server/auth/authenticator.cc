#include "server/auth/authenticator.h"

#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/quoted.h"
#include "base/tls/certificate.h"

namespace stampede {
namespace {

constexpr std::string_view kScheme = "Bearer ";
// A token is used at once, and its issuer's clock may be ahead. Expiry gets no such allowance.
constexpr absl::Duration kClockSkew = absl::Minutes(1);

std::string_view TokenOf(std::string_view authorization) {
  return absl::StripAsciiWhitespace(authorization.substr(kScheme.size()));
}

absl::Status JwtExpired(absl::Time expiry) {
  return absl::UnauthenticatedError(absl::StrCat("the JWT expired at ", FormatUtc(expiry)));
}

}  // namespace

Authenticator::Authenticator(std::span<const Rule> rules,
                             std::span<const std::shared_ptr<jwt::Issuer>> issuers)
    : rules_(rules) {
  for (const auto& issuer : issuers) issuers_[issuer->source().issuer] = issuer;
}

std::optional<GrantsOrError> Authenticator::ByToken(std::string_view authorization,
                                                    absl::Time now) const {
  if (!absl::StartsWithIgnoreCase(authorization, kScheme)) {
    return absl::UnauthenticatedError("the authorization header is not `Bearer TOKEN`");
  }
  const TokenHash hash = HashToken(TokenOf(authorization));
  if (std::shared_ptr<const Grants> grants = rules_.ForToken(hash)) return std::move(grants);
  if (auto known = by_jwt_hash_.Find(AsText(hash))) {
    if (now >= (*known)->expiry()) return JwtExpired((*known)->expiry());
    return *std::move(known);
  }
  if (!issuers_.empty() && jwt::Token::HasItsForm(authorization)) return std::nullopt;
  return absl::UnauthenticatedError("the bearer token is not known");
}

GrantsOrError Authenticator::ByJwt(std::string_view authorization, absl::Time now) const {
  const absl::StatusOr<jwt::Token> token = jwt::Token::Parse(TokenOf(authorization));
  if (!token.ok()) return token.status();
  if (now >= token->expiry) return JwtExpired(token->expiry);
  if (now + kClockSkew < token->not_before) {
    return absl::UnauthenticatedError(
        absl::StrCat("the JWT is not valid before ", FormatUtc(token->not_before)));
  }
  const auto issuer = issuers_.find(token->issuer);
  if (issuer == issuers_.end()) return absl::UnauthenticatedError("no rule has the JWT's issuer");
  // First, so that a stranger learns nothing of the subjects.
  if (absl::Status status = issuer->second->Verify(*token); !status.ok()) return status;
  std::shared_ptr<const Grants> grants = rules_.ForJwt(*token);
  if (grants == nullptr) {
    return absl::UnauthenticatedError(absl::StrCat(
        "no rule has the JWT's subject, ", Quoted(token->subject), ", with its audience, ",
        Quoted(token->audiences.front()), token->audiences.size() > 1 ? " or another" : ""));
  }
  by_jwt_hash_.Keep(AsText(HashToken(TokenOf(authorization))), grants);
  return grants;
}

GrantsOrError Authenticator::ByCertificate(std::string_view pem, absl::Time now) const {
  auto known = by_pem_.Find(pem);
  if (!known) by_pem_.Keep(pem, known.emplace(Parse(pem)));
  std::shared_ptr<const Grants> grants = *std::move(known);
  if (grants == nullptr) {
    return absl::UnauthenticatedError(
        "the client certificate has no URI or DNS name; its common name does not count");
  }
  if (now > grants->expiry()) {
    return absl::UnauthenticatedError(absl::StrCat("the client certificate expired at ",
                                                   FormatUtc(grants->expiry()),
                                                   "; reconnect with a new one"));
  }
  return grants;
}

std::shared_ptr<const Grants> Authenticator::Parse(std::string_view pem) const {
  const absl::StatusOr<std::vector<Certificate>> chain = Certificate::ParseAll(AsBytes(pem));
  if (!chain.ok()) return {};
  const Certificate& certificate = chain->front();
  const std::vector<std::string> uris = certificate.uris(), dns_names = certificate.dns_names();
  if (uris.empty() && dns_names.empty()) return {};
  return rules_.ForCertificate(uris, dns_names, certificate.not_after());
}

}  // namespace stampede
