// The files that operators write: keys as text, policies and access rules.
#include <algorithm>
#include <functional>

#include "absl/log/check.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/openssl.h"
#include "keystore/formats/key_file.h"
#include "keystore/formats/policy_edit.h"
#include "keystore/formats/policy_file.h"
#include "keystore/formats/vault_key.h"
#include "rsa/test_keys.h"
#include "server/auth/access_file.h"
#include "server/auth/rules.h"
#include "tests/fuzz/target.h"

namespace stampede::fuzz {
namespace {

bool Accepted(const absl::Status& status) {
  if (status.ok()) return true;
  CHECK(absl::IsInvalidArgument(status)) << status;
  CheckMessage(status);
  return false;
}

std::string Base64(ByteView number) { return absl::WebSafeBase64Escape(AsText(number)); }

// No mutation can hit on another key's numbers, so any change to one must be refused.
bool RunJwk(std::string_view input) {
  const absl::StatusOr<KeyFile> file = ImportKeyFile(AsBytes(input));
  if (!Accepted(file.status())) return false;
  const auto seed = TestKey(1024, 1024);
  CHECK(file->key->public_key() == seed->public_key());
  CHECK(file->key->ExposeSecretNumbers().d == seed->ExposeSecretNumbers().d);
  return true;
}

std::vector<std::string> JwkSeeds() {
  const auto key = TestKey(1024, 1024);
  const PrivateNumbers& numbers = key->ExposeSecretNumbers();
  const std::string members = absl::StrCat(
      R"("kty":"RSA","e":"AQAB","n":")", Base64(key->public_key().modulus()), R"(","d":")",
      Base64(numbers.d), R"(","p":")", Base64(numbers.factors[0].prime), R"(","q":")",
      Base64(numbers.factors[1].prime), R"(","dp":")", Base64(numbers.factors[0].exponent),
      R"(","dq":")", Base64(numbers.factors[1].exponent), R"(","qi":")",
      Base64(numbers.factors[1].coefficient), "\"");
  const std::string xml =
      absl::StrCat("<RSAKeyValue><Modulus>", Base64(key->public_key().modulus()),
                   "</Modulus><Exponent>AQAB</Exponent><P>", Base64(numbers.factors[0].prime),
                   "</P><D>", Base64(numbers.d), "</D></RSAKeyValue>");
  return {absl::StrCat("{", members, "}"), xml,
          absl::StrCat("\xEF\xBB\xBF{ // A set.\r\n\"keys\": [{", members,
                       R"(, "kid": "\u00e9", "x": [null, true, -1.5e3, {"oth": []}]}]})")};
}

bool RunVaultKey(std::string_view input) {
  const auto history = ParseVaultKey(AsBytes(input));
  if (!history || !Accepted(history->status())) return false;
  CHECK(!(*history)->versions.empty());
  for (const auto& [version, key] : (*history)->versions) {
    CHECK(version != 0 && key->public_key().modulus().size() == 256);
  }
  for (const uint32_t version : (*history)->disabled) CHECK((*history)->versions.contains(version));
  return true;
}

std::string Decimal(ByteView number) {
  char* digits = BN_bn2dec(ToBigNum(number).get());
  std::string text = digits;
  OPENSSL_free(digits);
  return text;
}

std::vector<std::string> VaultKeySeeds() {
  const auto key = TestKey(1024, 1024);
  const PrivateNumbers& numbers = key->ExposeSecretNumbers();
  const std::string entry = absl::StrCat(
      R"({"rsa_key":{"N":)", Decimal(key->public_key().modulus()), R"(,"E":65537,"D":)",
      Decimal(numbers.d), R"(,"Primes":[)", Decimal(numbers.factors[0].prime), ",",
      Decimal(numbers.factors[1].prime), "]}}");
  const std::string backup =
      absl::StrCat(R"({"policy":{"min_available_version":0,"keys":{"2":)", entry,
                   R"(}},"archived_keys":{"keys":[{},)", entry, "]}}");
  return {backup, absl::StrCat(R"({"data":{"backup":")", absl::Base64Escape(backup), "\"}}"),
          absl::StrCat(R"({"data":{"keys":{"1":")", absl::CEscape(TestPem(*key)), "\"}}}")};
}

bool Ascends(const auto& list) {
  return std::ranges::adjacent_find(list, std::greater_equal()) == list.end();
}

bool RunPolicy(std::string_view input) {
  absl::StatusOr<Policy> policy = ParsePolicyFile(input);
  if (!Accepted(policy.status())) return false;
  CHECK(Ascends(policy->paddings) && Ascends(policy->hashes) && Ascends(policy->disabled));
  CHECK_EQ(policy->paddings.empty(), policy->purpose == Purpose::kBlindSign);
  CHECK_EQ(policy->hashes.empty(), policy->purpose == Purpose::kBlindSign);
  CHECK(!policy->Allows(policy->purpose == Purpose::kSign ? Padding::kOaep : Padding::kPss));
  CHECK(!policy->jwks || policy->purpose == Purpose::kSign);
  if (policy->primary) {
    CHECK(*policy->primary != 0);
  } else if (const auto edited = WithPrimary(input, 7); Accepted(edited.status())) {
    policy->primary = 7;
    CHECK(ParsePolicyFile(*edited) == policy);
  }
  return true;
}

std::vector<std::string> PolicySeeds() {
  std::string utf16 = "\xFF\xFE";
  for (const char c : std::string_view("purpose: sign\r\njwks: true\r\n")) utf16 += {c, '\0'};
  return {
      "purpose: decrypt\npaddings: [oaep, pkcs1v15]\nhashes: [sha1, sha256]\nprimary: 2\n"
      "disabled: [1]\npassphrase_file: /run/secrets/wrap\n",
      "\xEF\xBB\xBF---\r\n# Logins.\r\npaddings:\r\n  - pss\r\njwks: true\r\n...\r\n",
      R"({"purpose": "blind_sign", "disabled": [3, 1]})", utf16};
}

// Whatever a rule lists, it grants.
bool RunAccess(std::string_view input) {
  const absl::StatusOr<AccessFile> parsed = ParseAccessFile(input);
  if (!Accepted(parsed.status())) return false;
  const Rules rules(parsed->rules);
  CHECK(rules.ForToken(HashToken("")) == nullptr);
  for (const Rule& rule : parsed->rules) {
    CHECK(!rule.identity.empty() && !rule.keys.empty() && !rule.permissions.empty());
    if (rule.token) continue;
    const auto grants = rule.jwt ? rules.ForJwt({.issuer = rule.jwt->issuer,
                                                 .subject = rule.jwt->subject,
                                                 .audiences = {rule.jwt->audience}})
                                 : rules.ForCertificate({&rule.identity, 1}, {&rule.identity, 1},
                                                        absl::InfiniteFuture());
    for (const Permission permission : rule.permissions) {
      CHECK(grants->Allows(permission, rule.keys.front()));
      CHECK(grants->Allows(permission, rule.keys.back()));
    }
  }
  return true;
}

std::vector<std::string> AccessSeeds() {
  return {"rules: []\n",
          "issuers: [{issuer: ci, jwks_uri: 'https://[::1]:8443/keys?a', ca_file: ca.crt}]\n"
          "rules: [{identity: job, keys: [a], operations: [sign], max_rate: 5, expires: 2030-01-31,"
          " jwt: {issuer: ci, audience: stampede, subject: job}}]\n",
          absl::StrCat("rules:\n  - identity: spiffe://example.org/issuer\n"
                       "    keys: [jwt, \"tenant-*\"]\n    operations: [sign, get]\n"
                       "  - identity: release pipeline\n    token_sha256: ",
                       std::string(64, 'a'), "\n    keys: [releases]\n    operations: [sign]\n"),
          R"({"rules": [{"identity": "Example.org", "keys": ["*a*b"],)"
          R"( "operations": ["decrypt", "blind_sign"]}]})"};
}

}  // namespace

const Target kJwk = {"jwk", JwkSeeds, RunJwk};
const Target kVaultKey = {"vault_key", VaultKeySeeds, RunVaultKey};
const Target kPolicy = {"policy", PolicySeeds, RunPolicy};
const Target kAccess = {"access", AccessSeeds, RunAccess};

}  // namespace stampede::fuzz
