// /jwks/NAME, as a verifier of tokens meets it.

#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "rsa/evp_key.h"
#include "rsa/public_key_encoding.h"
#include "rsa/test_keys.h"
#include "tests/server_fixture.h"

namespace stampede {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;

nlohmann::json Jwk(const PrivateKey& key) {
  return {{"kty", "RSA"},
          {"use", "sig"},
          {"kid", KeyId(key.public_key())},
          {"e", "AQAB"},
          {"n", absl::WebSafeBase64Escape(AsText(key.public_key().modulus()))}};
}

nlohmann::json KeysIn(const std::string& response) {
  return nlohmann::json::parse(response.substr(response.find("\r\n\r\n"))).at("keys");
}

std::string EtagOf(const std::string& response) {
  const size_t start = response.find("ETag: ") + std::strlen("ETag: ");
  return response.substr(start, response.find('\r', start) - start);
}

class JwksTest : public ServerFixture {
 protected:
  void SetUp() override {
    Start({}, {{"keys/jwt.yaml", "primary: 2\ndisabled: [3]\njwks: true\n"}});
  }

  std::string GetUnless(const std::string& tags) const {
    return HttpGet("/jwks/jwt", absl::StrCat("If-None-Match: ", tags, "\r\n"));
  }
};

TEST_F(JwksTest, PublishesTheEnabledVersions) {
  const std::string response = HttpGet("/jwks/jwt");
  EXPECT_THAT(response, AllOf(StartsWith("HTTP/1.1 200"),
                              HasSubstr("Content-Type: application/jwk-set+json\r"),
                              HasSubstr("Cache-Control: public, max-age=60\r")));
  EXPECT_EQ(KeysIn(response), nlohmann::json::array({Jwk(OldJwtKey()), Jwk(JwtKey())}));
}

TEST_F(JwksTest, EtagHoldsUntilTheSetChanges) {
  const std::string etag = EtagOf(HttpGet("/jwks/jwt"));
  for (const std::string& tags : {etag, "\"other\", W/" + etag, std::string("*")}) {
    EXPECT_THAT(GetUnless(tags),
                AllOf(StartsWith("HTTP/1.1 304"), HasSubstr(etag), EndsWith("\r\n\r\n")));
  }
  EXPECT_THAT(GetUnless("\"other\""), StartsWith("HTTP/1.1 200"));

  server->Write("keys/jwt.yaml", "primary: 2\ndisabled: [1, 3]\njwks: true\n");
  server->Signal(SIGHUP);
  ASSERT_TRUE(Eventually([&] { return GetUnless(etag).starts_with("HTTP/1.1 200"); }));
  EXPECT_EQ(KeysIn(GetUnless(etag)), nlohmann::json::array({Jwk(JwtKey())}));
}

TEST_F(JwksTest, UnpublishedKeyLooksLikeNone) {
  const std::string none = HttpGet("/jwks/nope");
  EXPECT_THAT(none, StartsWith("HTTP/1.1 404"));
  EXPECT_EQ(HttpGet("/jwks/wide"), none);
  EXPECT_EQ(HttpGet("/jwks/wrap", "If-None-Match: *\r\n"), none);
}

TEST_F(JwksTest, PublishesAlgWhenExactlyOneIsAllowed) {
  const std::string pss(AsText(ToPem(WideKey(), {{Hash::kSha384, Hash::kSha384, 48}})));
  StartWith({.key_files = {{"short.pem", TestPem(JwtKey())},
                           {"short.yaml", "jwks: true\nalg: PS256"},
                           {"long.pem", TestPem(JwtKey())},
                           {"long.yaml", "jwks: true\npaddings: pkcs1v15\nhashes: sha512"},
                           {"marked.pem", "Stampede alg: RS384\n" + TestPem(JwtKey())},
                           {"marked.yaml", "jwks: true"},
                           {"bound.pem", pss},
                           {"bound.yaml", "jwks: true"}}});
  for (const auto& [name, alg] :
       {std::pair{"short", "PS256"}, {"long", "RS512"}, {"marked", "RS384"}, {"bound", "PS384"}}) {
    EXPECT_EQ(KeysIn(HttpGet(absl::StrCat("/jwks/", name))).at(0).value("alg", ""), alg);
  }
  EXPECT_EQ(client->Call("Sign", SignRequestFor("short")).reason, "PADDING_NOT_ALLOWED");
  EXPECT_EQ(client->Call("Sign", SignRequestFor("marked")).reason, "HASH_NOT_ALLOWED");
}

TEST_F(JwksTest, LeavesOutAKeyWhoseMaskHashIsNotItsHash) {
  const std::string pss(AsText(ToPem(OldJwtKey(), {{Hash::kSha256, Hash::kSha1, 20}})));
  StartWith({.key_files = {{"jwt.pem", pss},
                           {"jwt.v2.pem", TestPem(JwtKey())},
                           {"jwt.yaml", "jwks: true\nprimary: 2"}}});
  EXPECT_EQ(KeysIn(HttpGet("/jwks/jwt")), nlohmann::json::array({Jwk(JwtKey())}));
  EXPECT_TRUE(server->AwaitLog("jwt.pem: left out of the JWKS"));
}

}  // namespace
}  // namespace stampede
