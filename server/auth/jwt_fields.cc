#include "server/auth/jwt_fields.h"

#include <array>
#include <ranges>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "server/net/http_client.h"

namespace stampede {
namespace {

constexpr size_t kMaxTextSize = 2048;
constexpr size_t kMaxIssuers = 256;  // Each has a thread.
constexpr std::array<std::string_view, 3> kClaimFields = {"issuer", "audience", "subject"};
constexpr std::array<std::string_view, 5> kIssuerFields = {"issuer", "jwks_file", "jwks_uri",
                                                           "ca_file", "token_file"};

// Leaves `target` alone if there is no such field.
template <class Text>
absl::Status ReadText(const YamlNode& node, std::string_view name, Text& target) {
  const YamlNode* field = node.Find(name);
  if (field == nullptr) return absl::OkStatus();
  if (absl::Status status = field->ExpectScalar(); !status.ok()) return status;
  if (field->text.empty() || field->text.size() > kMaxTextSize) {
    return field->Fault(absl::StrCat(name, " has 1 to ", kMaxTextSize, " bytes"));
  }
  target = field->text;
  return absl::OkStatus();
}

bool IsHttps(std::string_view text) {
  const absl::StatusOr<Url> url = Url::Parse(text);
  return url.ok() && url->has_tls;
}

absl::Status CheckDiscoverable(const YamlNode& issuer) {
  if (IsHttps(issuer.text)) return absl::OkStatus();
  return issuer.Fault(absl::StrCat("the issuer ", issuer.Quoted(),
                                   " is not an https:// URL, so give its jwks_file or jwks_uri "
                                   "under `issuers`"));
}

absl::StatusOr<jwt::KeySource> ReadIssuer(const YamlNode& node) {
  if (absl::Status status = node.ExpectFields(kIssuerFields); !status.ok()) return status;
  if (node.Find("issuer") == nullptr) return node.Fault("the entry lacks `issuer`");
  jwt::KeySource source;
  absl::Status status = ReadText(node, "issuer", source.issuer);
  status.Update(ReadText(node, "jwks_file", source.jwks_file));
  status.Update(ReadText(node, "jwks_uri", source.jwks_uri));
  status.Update(ReadText(node, "ca_file", source.ca_file));
  status.Update(ReadText(node, "token_file", source.token_file));
  if (source.is_local()) {
    if (node.children.size() > 2) {
      status.Update(node.Fault("with jwks_file nothing is fetched; remove it or the other fields"));
    }
  } else if (source.jwks_uri.empty()) {
    status.Update(CheckDiscoverable(*node.Find("issuer")));
  } else if (!IsHttps(source.jwks_uri)) {
    status.Update(node.Find("jwks_uri")->Fault("jwks_uri is not an https:// URL"));
  }
  if (!status.ok()) return status;
  return source;
}

}  // namespace

absl::StatusOr<JwtFields> JwtFields::Read(const YamlNode* issuers) {
  JwtFields fields;
  if (issuers == nullptr) return fields;
  if (issuers->kind != YamlNode::Kind::kList) {
    return issuers->Fault("issuers is a list; start each entry with `- `");
  }
  for (const YamlNode& node : issuers->children) {
    const absl::StatusOr<jwt::KeySource> source = ReadIssuer(node);
    if (!source.ok()) return source.status();
    if (!fields.listed_.emplace(source->issuer, *source).second) {
      return node.Fault(absl::StrCat(node.Find("issuer")->Quoted(), " is listed twice"));
    }
  }
  return fields;
}

absl::Status JwtFields::ReadClaims(const YamlNode& field, JwtClaims& claims) {
  if (absl::Status status = field.ExpectFields(kClaimFields); !status.ok()) return status;
  const std::array targets = {&claims.issuer, &claims.audience, &claims.subject};
  for (size_t i = 0; i < targets.size(); ++i) {
    const std::string_view name = kClaimFields[i];
    if (field.Find(name) == nullptr) return field.Fault(absl::StrCat("jwt lacks `", name, "`"));
    if (absl::Status status = ReadText(field, name, *targets[i]); !status.ok()) return status;
    if (absl::StrContains(*targets[i], '*')) {
      return field.Find(name)->Fault(
          absl::StrCat(name, " is matched whole, so it cannot have a *"));
    }
  }
  const auto listed = listed_.find(claims.issuer);
  named_.emplace(claims.issuer, listed != listed_.end() ? listed->second
                                                        : jwt::KeySource{.issuer = claims.issuer});
  if (named_.size() > kMaxIssuers) {
    return field.Fault(absl::StrCat("the rules name over ", kMaxIssuers, " issuers"));
  }
  return listed != listed_.end() ? absl::OkStatus() : CheckDiscoverable(*field.Find("issuer"));
}

std::vector<jwt::KeySource> JwtFields::NamedIssuers() const {
  const auto sources = named_ | std::views::values;
  return {sources.begin(), sources.end()};
}

}  // namespace stampede
