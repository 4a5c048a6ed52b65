#include "server/auth/access_file.h"

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/yaml.h"
#include "keystore/file_name.h"
#include "server/auth/jwt_fields.h"

namespace stampede {
namespace {

constexpr size_t kMaxIdentitySize = 2048;  // That of a SPIFFE ID.
constexpr std::array<std::string_view, 2> kFileFields = {"rules", "issuers"};
constexpr std::array<std::string_view, 7> kRuleFields = {
    "identity", "token_sha256", "jwt", "keys", "operations", "expires", "max_rate"};

absl::Status ReadToken(const YamlNode& field, Rule& rule) {
  if (absl::Status status = field.ExpectScalar(); !status.ok()) return status;
  // The value is not quoted back, since it may be the token itself.
  std::string hash;
  if (!absl::HexStringToBytes(field.text, &hash) || hash.size() != TokenHash().size()) {
    return field.Fault(
        "token_sha256 is not a SHA-256 in 64 hexadecimal digits; `stampede token` prints one");
  }
  std::ranges::copy(AsBytes(hash), rule.token.emplace().begin());
  if (rule.token == HashToken("") || rule.token == HashToken("\n")) {
    return field.Fault("token_sha256 is the hash of an empty token");
  }
  return absl::OkStatus();
}

absl::Status ReadIdentity(const YamlNode& field, Rule& rule) {
  if (absl::Status status = field.ExpectScalar(); !status.ok()) return status;
  rule.identity = field.text;
  if (field.text.empty() || field.text.size() > kMaxIdentitySize) {
    return field.Fault(absl::StrCat("an identity has 1 to ", kMaxIdentitySize, " bytes"));
  }
  if (!rule.names_a_certificate()) return absl::OkStatus();
  if (!std::ranges::all_of(field.text, absl::ascii_isgraph)) {
    return field.Fault(absl::StrCat(
        field.Quoted(),
        " cannot be a certificate's URI or DNS name; is token_sha256 or jwt missing?"));
  }
  if (absl::StrContains(field.text, '*')) {
    return field.Fault("an identity is matched whole, so it cannot have a *");
  }
  return absl::OkStatus();
}

absl::Status ReadKey(const YamlNode& value, Rule& rule) {
  const absl::Status status = CheckKeyName(absl::StrReplaceAll(value.text, {{"*", "x"}}));
  if (!status.ok()) {
    return value.Fault(absl::StrCat(
        value.Quoted(), " can match no key, and * is the only wildcard: ", status.message()));
  }
  rule.keys.push_back(value.text);
  return absl::OkStatus();
}

absl::Status ReadOperation(const YamlNode& value, Rule& rule) {
  for (const Permission permission : kAllPermissions) {
    if (!absl::EqualsIgnoreCase(value.text, PermissionName(permission))) continue;
    rule.permissions.push_back(permission);
    return absl::OkStatus();
  }
  return value.Fault(absl::StrCat(
      value.Quoted(), " is not an operation; choose from [sign, decrypt, blind_sign, get]"));
}

absl::Status ReadExpiry(const YamlNode& field, Rule& rule) {
  if (absl::Status status = field.ExpectScalar(); !status.ok()) return status;
  for (const char* format : {"%E4Y-%m-%d", absl::RFC3339_full}) {
    if (absl::ParseTime(format, field.text, &rule.expiry, nullptr)) return absl::OkStatus();
  }
  return field.Fault(absl::StrCat("expires is ", field.Quoted(),
                                  "; write a date such as 2030-01-31, or 2030-01-31T18:00:00Z"));
}

absl::Status ReadMaxRate(const YamlNode& field, Rule& rule) {
  constexpr uint32_t kMost = 1'000'000'000;
  if (absl::Status status = field.ExpectScalar(); !status.ok()) return status;
  if (absl::SimpleAtoi(field.text, &rule.max_rate) && rule.max_rate > 0 && rule.max_rate <= kMost) {
    return absl::OkStatus();
  }
  return field.Fault(
      absl::StrCat("max_rate is ", field.Quoted(), "; write items a second, from 1 to ", kMost));
}

absl::Status ReadEach(const YamlNode& field, absl::Status (*read)(const YamlNode&, Rule&),
                      Rule& rule) {
  const absl::StatusOr<std::span<const YamlNode>> values = field.Scalars();
  if (!values.ok()) return values.status();
  if (values->empty()) {
    return field.Fault(absl::StrCat(field.name, " is an empty list; remove the rule instead"));
  }
  absl::Status status;
  for (const YamlNode& value : *values) status.Update(read(value, rule));
  return status;
}

absl::StatusOr<Rule> ReadRule(const YamlNode& node, JwtFields& jwts) {
  if (absl::Status status = node.ExpectFields(kRuleFields); !status.ok()) return status;
  for (const std::string_view name : {"identity", "keys", "operations"}) {
    if (node.Find(name) == nullptr) return node.Fault(absl::StrCat("the rule lacks `", name, "`"));
  }
  Rule rule;
  absl::Status status;
  if (const YamlNode* token = node.Find("token_sha256")) status = ReadToken(*token, rule);
  if (const YamlNode* claims = node.Find("jwt")) {
    if (rule.token) return claims->Fault("a rule has token_sha256 or jwt; write one rule for each");
    status.Update(jwts.ReadClaims(*claims, rule.jwt.emplace()));
  }
  status.Update(ReadIdentity(*node.Find("identity"), rule));
  status.Update(ReadEach(*node.Find("keys"), ReadKey, rule));
  status.Update(ReadEach(*node.Find("operations"), ReadOperation, rule));
  if (const YamlNode* expiry = node.Find("expires")) status.Update(ReadExpiry(*expiry, rule));
  if (const YamlNode* rate = node.Find("max_rate")) status.Update(ReadMaxRate(*rate, rule));
  if (!status.ok()) return status;
  return rule;
}

absl::StatusOr<AccessFile> ReadFile(std::string_view contents) {
  const absl::StatusOr<YamlNode> root = ParseYaml(contents);
  if (!root.ok()) return root.status();
  if (absl::Status status = root->ExpectFields(kFileFields); !status.ok()) return status;
  const YamlNode* list = root->Find("rules");
  // A file that is being rewritten must not lock everyone out.
  if (list == nullptr) return root->Fault("the file is empty; to deny all, write `rules: []`");
  if (list->kind != YamlNode::Kind::kList) {
    return list->Fault("rules is a list; start each rule with `- `");
  }
  absl::StatusOr<JwtFields> jwts = JwtFields::Read(root->Find("issuers"));
  if (!jwts.ok()) return jwts.status();

  AccessFile file;
  std::map<std::pair<std::string, std::string>, const YamlNode*> owners;
  for (const YamlNode& node : list->children) {
    absl::StatusOr<Rule> rule = ReadRule(node, *jwts);
    if (!rule.ok()) return rule.status();
    if (!rule->names_a_certificate()) {
      const auto credential = rule->jwt
                                  ? std::pair(rule->jwt->issuer, rule->jwt->subject)
                                  : std::pair(std::string(), std::string(AsText(*rule->token)));
      const YamlNode& owner = *owners.emplace(credential, node.Find("identity")).first->second;
      if (owner.text != rule->identity) {
        return node.Find(rule->jwt ? "jwt" : "token_sha256")
            ->Fault(absl::StrCat("this ", rule->jwt ? "subject" : "token", " already belongs to ",
                                 owner.Quoted(), ", on line ", owner.line,
                                 "; give each identity its own"));
      }
    }
    file.rules.push_back(*std::move(rule));
  }
  file.issuers = jwts->NamedIssuers();
  return file;
}

}  // namespace

absl::StatusOr<AccessFile> ParseAccessFile(std::string_view contents) {
  absl::StatusOr<AccessFile> file = ReadFile(contents);
  if (!file.ok()) return WithInvisibleCause(file.status(), contents);
  return file;
}

}  // namespace stampede
