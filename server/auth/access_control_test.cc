#include "server/auth/access_control.h"

#include <gmock/gmock.h>

#include <fstream>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/status_matchers.h"
#include "base/token_hash.h"
#include "server/auth/test_folder.h"
#include "tests/pki/authority.h"

namespace stampede {
namespace {

using enum Permission;
using namespace std::string_literals;
using Verdict = absl::StatusOr<std::shared_ptr<const Grants>>;

constexpr char kIssuer[] = "spiffe://example.org/issuer";
// The token is "test".
constexpr char kRules[] = R"(rules:
  - {identity: "spiffe://example.org/issuer", keys: [jwt, "tenant-*"], operations: [sign, get]}
  - {identity: "spiffe://example.org/issuer", keys: [wrap], operations: [decrypt]}
  - {identity: Web.example.org, keys: [web], operations: [sign]}
  - identity: pipeline.example.org
    token_sha256: 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08
    keys: [releases]
    operations: [sign]
)";

MATCHER_P(IsUnauthenticatedWith, words, "") {
  *result_listener << arg.status();
  return absl::IsUnauthenticated(arg.status()) && absl::StrContains(arg.status().message(), words);
}

class AccessControlTest : public testing::Test {
 protected:
  Verdict ByHeader(std::string_view authorization, std::string_view certificate = "") {
    return access_->Authenticate({1, authorization, certificate}, absl::Now());
  }
  Verdict ByCertificate(const CertificateSpec& spec) {
    return access_->Authenticate({.certificate = ca_.Issue(spec).certificate}, absl::Now());
  }

  const TestAuthority ca_;
  const std::filesystem::path file_ = WriteTestFile("access.yaml", kRules);
  const std::unique_ptr<AccessControl> access_ =
      AccessControl::Open({.file = file_, .has_client_ca = true}).value();
};

TEST_F(AccessControlTest, RulesAddUpWithoutMixing) {
  const auto grants = ByCertificate({.uris = {kIssuer}}).value();
  EXPECT_EQ(grants->identity(), kIssuer);
  EXPECT_TRUE(grants->Allows(kSign, "jwt"));
  EXPECT_TRUE(grants->Allows(kGet, "tenant-7"));
  EXPECT_TRUE(grants->Allows(kDecrypt, "wrap"));
  EXPECT_FALSE(grants->Allows(kDecrypt, "jwt"));
  EXPECT_FALSE(grants->Allows(kBlindSign, "jwt"));
  EXPECT_FALSE(grants->Allows(kSign, "wrap"));
}

TEST_F(AccessControlTest, EachNameOfACertificateCounts) {
  const auto grants =
      ByCertificate({.uris = {"urn:other", kIssuer}, .dns_names = {"web.EXAMPLE.org"}}).value();
  EXPECT_EQ(grants->identity(), kIssuer);
  EXPECT_TRUE(grants->Allows(kSign, "jwt"));
  EXPECT_TRUE(grants->Allows(kSign, "web"));
}

TEST_F(AccessControlTest, NamesMatchWholeAndByKind) {
  const std::vector<CertificateSpec> strangers = {
      {.uris = {kIssuer + "/child"s}},
      {.uris = {"spiffe://example.org/Issuer"}},
      {.uris = {kIssuer + "\0.other"s}},
      {.uris = {"web.example.org"}},
      {.dns_names = {kIssuer}},
      {.dns_names = {"web.example.org\0.other"s}},
      {.dns_names = {"*.example.org"}},
      {.dns_names = {"pipeline.example.org"}},  // A token rule's identity.
      {.common_name = "web.example.org", .dns_names = {"other.example.org"}},
  };
  for (const CertificateSpec& spec : strangers) {
    const auto grants = ByCertificate(spec).value();
    EXPECT_TRUE(grants->empty()) << grants->identity();
  }
  EXPECT_THAT(ByCertificate({.common_name = "web.example.org"}),
              IsUnauthenticatedWith("no URI or DNS name"));
}

TEST_F(AccessControlTest, ACertificateCountsUntilItExpires) {
  const absl::Time expiry = absl::FromUnixSeconds(4'000'000'000);
  const std::string pem = ca_.IssueClient(kIssuer, expiry).certificate;
  EXPECT_TRUE(access_->Authenticate({.certificate = pem}, expiry).ok());
  EXPECT_THAT(access_->Authenticate({.certificate = pem}, expiry + absl::Nanoseconds(1)),
              IsUnauthenticatedWith("expired at 2096-10-02T07:06:40Z"));
}

TEST_F(AccessControlTest, WithoutAClientCaACertificateIsNobody) {
  const auto access = AccessControl::Open({.file = file_}).value();
  EXPECT_THAT(
      access->Authenticate({.certificate = ca_.IssueClient(kIssuer).certificate}, absl::Now()),
      IsUnauthenticatedWith("no bearer token"));
}

TEST_F(AccessControlTest, ACallWithATokenIsJudgedByItAlone) {
  const std::string pem = ca_.IssueClient(kIssuer).certificate;
  const auto grants = ByHeader("bearer  test", pem).value();
  EXPECT_EQ(grants->identity(), "pipeline.example.org");
  EXPECT_TRUE(grants->Allows(kSign, "releases"));
  EXPECT_FALSE(grants->Allows(kSign, "jwt"));
  for (const char* header :
       {"Bearer Test", "Bearer ", "", "test", "Basic test",
        "Bearer 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"}) {
    EXPECT_THAT(ByHeader(header, pem), IsUnauthenticatedWith("earer")) << header;
  }
  EXPECT_THAT(access_->Authenticate({2, "Bearer test", pem}, absl::Now()),
              IsUnauthenticatedWith("several"));
}

TEST_F(AccessControlTest, ABadFileIsReportedOnceAndKeepsTheOldRules) {
  EXPECT_FALSE(access_->Reload().value());
  WriteTestFile("access.yaml", "rules:\n  - identity: half\n");
  EXPECT_THAT(access_->Reload(), IsRefusedWith("--access " + file_.native() + ": line 2: "));
  EXPECT_FALSE(access_->Reload().value());
  std::filesystem::remove(file_);
  EXPECT_THAT(access_->Reload(), IsRefusedWith("cannot open it"));
  EXPECT_TRUE(ByHeader("Bearer test").ok());
}

TEST_F(AccessControlTest, NewRulesApplyToKnownCertificatesButNotToCallsInFlight) {
  const std::string pem = ca_.IssueClient(kIssuer).certificate;
  const auto before = access_->Authenticate({.certificate = pem}, absl::Now()).value();
  WriteTestFile("access.yaml", "rules: []");
  EXPECT_TRUE(access_->Reload().value());
  EXPECT_TRUE(access_->Authenticate({.certificate = pem}, absl::Now()).value()->empty());
  EXPECT_THAT(ByHeader("Bearer test"), IsUnauthenticatedWith("not known"));
  EXPECT_TRUE(before->Allows(kSign, "jwt"));
}

TEST_F(AccessControlTest, AChangeWaitsUntilItHasStoppedAndItsWriterHasClosedIt) {
  std::ofstream writer(file_);
  writer << "rules: []\n" << std::flush;
  EXPECT_FALSE(access_->Reload(/*at_once=*/false).value());
  EXPECT_THAT(access_->Reload(/*at_once=*/false), IsRefusedWith("open for writing"));
  EXPECT_FALSE(access_->Reload(/*at_once=*/true).value());
  writer.close();
  EXPECT_FALSE(access_->Reload(/*at_once=*/false).value());
  std::ofstream(file_, std::ios::app) << "# More.\n";
  EXPECT_FALSE(access_->Reload(/*at_once=*/false).value());
  EXPECT_TRUE(ByHeader("Bearer test").ok());
  EXPECT_TRUE(access_->Reload(/*at_once=*/false).value());
  EXPECT_FALSE(ByHeader("Bearer test").ok());
}

TEST_F(AccessControlTest, TenThousandRulesLoadAsYamlAndAsJson) {
  std::string yaml = "rules:\n", json = "{\n\t\"rules\": [";
  for (int i = 0; i < 10'000; ++i) {
    const std::string hash = absl::BytesToHexString(AsText(HashToken(absl::StrCat("t", i))));
    absl::StrAppend(&yaml, "  - identity: caller ", i, "\n    token_sha256: ", hash,
                    "\n    keys: [a, b, c, k", i, "]\n    operations: [sign, get]\n");
    absl::StrAppend(&json, i == 0 ? "" : ",", "\n\t\t{\"identity\":\"caller ", i,
                    R"(","token_sha256":")", hash, R"(","keys":["a","b","c","k)", i,
                    R"("],"operations":["sign","get"]})");
  }
  for (const std::string& text : {yaml, json + "\n\t]\n}\n"}) {
    WriteTestFile("access.yaml", text);
    EXPECT_EQ(access_->Reload().status(), absl::OkStatus());
    EXPECT_THAT(access_->Describe(), testing::StartsWith("10000 rules"));
    EXPECT_TRUE(ByHeader("Bearer t9999").value()->Allows(kSign, "k9999"));
  }
}

}  // namespace
}  // namespace stampede
