#include "server/auth/jwt/key_source.h"

#include <chrono>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/quoted.h"
#include "base/secret_json.h"
#include "base/tls/tls_files.h"
#include "base/utf8.h"
#include "server/net/http_client.h"

namespace stampede::jwt {
namespace {

constexpr std::chrono::seconds kFetchTimeout(5);

absl::Status At(std::string_view place, const absl::Status& cause) {
  return {cause.code(), absl::StrCat(place, ": ", cause.message())};
}

absl::StatusOr<JwkSet> ReadFile(const std::filesystem::path& file) {
  const absl::StatusOr<SecretBytes> contents = ReadSmallFile(file);
  absl::StatusOr<JwkSet> keys =
      contents.ok() ? JwkSet::Parse(AsText(AsUtf8(*contents))) : contents.status();
  return keys.ok() ? std::move(keys) : At("jwks_file " + Printable(file), keys.status());
}

// Only the issuer's own token, so that the access file cannot send any other file anywhere.
absl::StatusOr<std::string> ReadToken(const KeySource& source) {
  const absl::StatusOr<SecretBytes> contents = ReadSmallFile(source.token_file);
  if (!contents.ok()) return contents.status();
  std::string text(absl::StripAsciiWhitespace(AsText(AsUtf8(*contents))));
  const absl::StatusOr<Token> token = Token::Parse(text);
  if (token.ok() && token->issuer == source.issuer) return text;
  return absl::InvalidArgumentError("it does not hold a JWT of this issuer");
}

// All but the URL. The files are read each time, since they rotate too.
absl::StatusOr<HttpRequest> RequestFor(const KeySource& source) {
  HttpRequest request = {.timeout = kFetchTimeout};
  if (!source.ca_file.empty()) {
    absl::StatusOr<std::string> authorities = ReadAuthorities("ca_file", source.ca_file);
    if (!authorities.ok()) return authorities.status();
    request.authorities = *std::move(authorities);
  }
  if (!source.token_file.empty()) {
    const absl::StatusOr<std::string> token = ReadToken(source);
    if (!token.ok()) return At("token_file " + Printable(source.token_file), token.status());
    request.headers.emplace_back("Authorization", "Bearer " + *token);
  }
  return request;
}

absl::StatusOr<std::string> Get(std::string_view address, HttpRequest request,
                                const std::stop_token& stop) {
  absl::StatusOr<Url> url = Url::Parse(address);
  if (!url.ok() || !url->has_tls) return absl::InvalidArgumentError("it is not an HTTPS URL");
  request.url = *std::move(url);
  return Fetch(request, stop);
}

// OpenID Connect Discovery 1.0, section 4.
absl::StatusOr<std::string> Discover(const std::string& issuer, const HttpRequest& request,
                                     const std::stop_token& stop) {
  const std::string address =
      absl::StrCat(absl::StripSuffix(issuer, "/"), "/.well-known/openid-configuration");
  const absl::StatusOr<std::string> body = Get(address, request, stop);
  if (!body.ok()) return At(Quoted(address), body.status());
  const boost::json::value document = ParseSecretJson(*body, JsonDialect::kStrict);
  const std::string_view named = TextOf(Member(document, "issuer")),
                         keys = TextOf(Member(document, "jwks_uri"));
  if (named == issuer && !keys.empty()) return std::string(keys);
  return At(Quoted(address),
            absl::InvalidArgumentError(keys.empty() ? "it is not JSON with a jwks_uri"
                                                    : "it is for the issuer " + Quoted(named)));
}

}  // namespace

absl::Status KeySource::CheckCredentials() const { return RequestFor(*this).status(); }

absl::StatusOr<JwkSet> KeySource::Read(const std::stop_token& stop) const {
  if (is_local()) return ReadFile(jwks_file);
  const absl::StatusOr<HttpRequest> request = RequestFor(*this);
  if (!request.ok()) return request.status();
  const absl::StatusOr<std::string> address =
      jwks_uri.empty() ? Discover(issuer, *request, stop) : jwks_uri;
  if (!address.ok()) return address.status();
  const absl::StatusOr<std::string> body = Get(*address, *request, stop);
  absl::StatusOr<JwkSet> keys = body.ok() ? JwkSet::Parse(*body) : body.status();
  return keys.ok() ? std::move(keys) : At(Quoted(*address), keys.status());
}

}  // namespace stampede::jwt
