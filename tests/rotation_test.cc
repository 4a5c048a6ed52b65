// Keys, rules and certificates that change while the real server serves.

#include <grpcpp/security/credentials.h>

#include <atomic>
#include <filesystem>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "rsa/evp_key.h"
#include "rsa/test_keys.h"
#include "tests/pki/authority.h"
#include "tests/server_fixture.h"

namespace stampede {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

constexpr char kIssuer[] = "spiffe://example.org/issuer";

std::string RulesFor(std::string_view keys) {
  return absl::StrFormat("rules:\n  - {identity: '%s', keys: [%s], operations: [sign]}\n", kIssuer,
                         keys);
}

// Signs with "jwt" until destruction: in batches on one connection, and singly on ever new ones.
class ContinuousLoad {
 public:
  ContinuousLoad(const std::string& address,
                 const std::shared_ptr<grpc::ChannelCredentials>& credentials)
      : batches_([=, this](const std::stop_token& stop) {
          const RawClient client(address, credentials);
          while (!stop.stop_requested() && !testing::Test::HasFailure()) {
            const auto response =
                client.Get<v1::BatchSignResponse>("BatchSign", Repeated(request_, 4));
            ASSERT_EQ(response.results_size(), 4);
            for (const v1::SignResult& result : response.results()) Judge(result);
            batch_version_ = response.results(0).key_version();
          }
        }),
        singles_([=, this](const std::stop_token& stop) {
          while (!stop.stop_requested() && !testing::Test::HasFailure()) {
            const auto response =
                RawClient(address, credentials).Get<v1::SignResponse>("Sign", request_);
            Judge(response);
            single_version_ = response.key_version();
          }
        }) {}

  // Waits for a further reply of each kind.
  bool GoesOnWith(uint32_t version) {
    batch_version_ = single_version_ = 0;
    return Eventually([&] { return batch_version_ == version && single_version_ == version; });
  }

 private:
  void Judge(const auto& result) const {
    ASSERT_THAT(result.key_version(), testing::AnyOf(1, 2)) << result.DebugString();
    EXPECT_TRUE(
        Verifies(result.key_version() == 1 ? OldJwtKey() : JwtKey(), request_, result.signature()));
  }

  const v1::SignRequest request_ = SignRequestFor("jwt");
  std::atomic<uint32_t> batch_version_ = 0, single_version_ = 0;
  std::jthread batches_, singles_;
};

class RotationTest : public ServerFixture {
 protected:
  void StartWithTls() {
    const TestCertificate own = old_authority.IssueServer();
    StartWith({.key_files = {{"jwt.pem", TestPem(OldJwtKey())}},
               .flags = {"--tls-cert={dir}/tls.crt", "--tls-key={dir}/tls.key",
                         "--tls-client-ca={dir}/ca.crt", "--access={dir}/access.yaml"},
               .files = {{"tls.crt", own.certificate},
                         {"tls.key", own.key},
                         {"ca.crt", old_authority.certificate()},
                         {"access.yaml", RulesFor("jwt")}}});
    client =
        std::make_unique<RawClient>(server->grpc_address(), Trusting(old_authority.certificate()));
  }

  std::shared_ptr<grpc::ChannelCredentials> Trusting(const std::string& roots) const {
    return grpc::SslCredentials({roots, issuer.key, issuer.certificate});
  }

  Outcome SignWith(uint32_t version) const {
    v1::SignRequest request = SignRequestFor("jwt");
    request.set_key_version(version);
    return client->Call("Sign", request);
  }
  bool ComesToAnswer(uint32_t version, std::string_view reason) const {
    return Eventually([&] {
      const Outcome outcome = SignWith(version);
      return reason.empty() ? outcome.code == grpc::OK : outcome.reason == reason;
    });
  }

  // As the kubelet updates a Secret: writes a hidden folder, turns `..data` to it, links each name
  // through `..data`, and deletes the last folder.
  void Project(const std::map<std::string, std::string>& files) {
    const fs::path keys = server->key_folder();
    const auto link = [&](const fs::path& target, const std::string& name) {
      fs::create_symlink(target, keys / "..new");
      fs::rename(keys / "..new", keys / name);
    };
    const std::string folder = absl::StrCat("..", ++generation);
    for (const auto& [name, content] : files)
      server->Write(fs::path("keys") / folder / name, content);
    link(folder, "..data");
    for (const auto& [name, content] : files) {
      if (!fs::is_symlink(keys / name)) link("..data/" + name, name);
    }
    fs::remove_all(keys / absl::StrCat("..", generation - 1));
  }

  const TestAuthority old_authority{"Old"}, new_authority{"New"};
  const TestCertificate issuer = old_authority.IssueClient(kIssuer);
  int generation = 0;
};

TEST_F(RotationTest, KeyAndCertificateRotateUnderLoadWithNoFailedCall) {
  StartWithTls();
  const std::string v1 = TestPem(OldJwtKey()), v2 = TestPem(JwtKey());
  ContinuousLoad load(server->grpc_address(),
                      Trusting(old_authority.certificate() + new_authority.certificate()));
  ASSERT_TRUE(load.GoesOnWith(1));

  // Publish.
  server->Write("keys/jwt.yaml", "primary: 1\n");
  server->Write("keys/jwt.v2.pem", v2);
  server->Signal(SIGHUP);
  ASSERT_TRUE(ComesToAnswer(2, ""));
  ASSERT_TRUE(load.GoesOnWith(1));

  // Promote, and swap the certificate, with no signal.
  Project({{"jwt.pem", v1}, {"jwt.v2.pem", v2}, {"jwt.yaml", "primary: 1\n"}});
  Project({{"jwt.pem", v1}, {"jwt.v2.pem", v2}, {"jwt.yaml", "primary: 2\n"}});
  const auto is_renewed = [&] {
    return RawClient(server->grpc_address(), Trusting(new_authority.certificate()))
               .Call("GetServerInfo", "")
               .code == grpc::OK;
  };
  ASSERT_FALSE(is_renewed());
  const absl::Time expiry = absl::Now() + absl::Hours(100);
  const TestCertificate renewed = new_authority.IssueServer(expiry);
  server->Write("tls.key", renewed.key);
  server->Write("tls.crt", renewed.certificate);
  AwaitMetric("tls_certificate_expiry_timestamp_seconds", absl::ToUnixSeconds(expiry));
  ASSERT_TRUE(Eventually(is_renewed));
  ASSERT_TRUE(load.GoesOnWith(2));
  EXPECT_EQ(SignWith(1).code, grpc::OK);

  // Disable.
  Project({{"jwt.pem", v1}, {"jwt.v2.pem", v2}, {"jwt.yaml", "primary: 2\ndisabled: [1]\n"}});
  server->Signal(SIGHUP);
  ASSERT_TRUE(ComesToAnswer(1, "VERSION_DISABLED"));
  ASSERT_TRUE(load.GoesOnWith(2));

  // Delete.
  Project({{"jwt.v2.pem", v2}, {"jwt.yaml", "primary: 2\ndisabled: [1]\n"}});
  fs::remove(server->key_folder() / "jwt.pem");
  server->Signal(SIGHUP);
  ASSERT_TRUE(ComesToAnswer(1, "VERSION_NOT_FOUND"));
  ASSERT_TRUE(load.GoesOnWith(2));

  for (const char* line : {R"("action":"version_added","key":"jwt","version":2)",
                           R"("action":"primary_changed","key":"jwt","version":2)",
                           R"("action":"version_disabled","key":"jwt","version":1)",
                           R"("action":"version_removed","key":"jwt","version":1)",
                           R"("subject":"tls","action":"changed")"}) {
    EXPECT_TRUE(server->AwaitLog(line)) << line;
  }
  EXPECT_EQ(Metric("keys_in_error"), 0);
  EXPECT_EQ(Metric("fault_checks_failed_total"), 0);
}

TEST_F(RotationTest, BadFileLeavesAKeyServingButRevocationsApply) {
  Start();
  const double started = Metric("last_successful_reload_timestamp_seconds");
  EXPECT_NEAR(started, absl::ToUnixSeconds(absl::Now()), 600);
  server->Write("keys/jwt.v2.pem", TestPem(JwtKey()).substr(0, 500));
  server->Signal(SIGHUP);
  ASSERT_TRUE(server->AwaitLog(R"("subject":"key","action":"refused")"));
  EXPECT_THAT(server->Log(), HasSubstr("jwt.v2.pem: "));
  EXPECT_EQ(Metric("keys_in_error"), 1);
  EXPECT_EQ(Metric(R"(reload_failures_total{source="keys"})"), 1);
  const double last_good = Metric("last_successful_reload_timestamp_seconds");
  EXPECT_EQ(SignWith(1).code, grpc::OK);

  server->Write("keys/jwt.yaml", "primary: 2\ndisabled: [1, 3]\n");
  server->Signal(SIGHUP);
  EXPECT_TRUE(ComesToAnswer(1, "VERSION_DISABLED"));
  fs::remove(server->key_folder() / "wide.pem");
  server->Signal(SIGHUP);
  AwaitMetric("keys_loaded", 2);
  EXPECT_EQ(client->Call("Sign", SignRequestFor("wide")).reason, "KEY_NOT_FOUND");
  EXPECT_TRUE(Verifies(JwtKey(), SignRequestFor("jwt"),
                       client->Get<v1::SignResponse>("Sign", SignRequestFor("jwt")).signature()));
  EXPECT_EQ(Metric("last_successful_reload_timestamp_seconds"), last_good);

  server->Write("keys/jwt.v2.pem", TestPem(JwtKey()));
  server->Signal(SIGHUP);
  AwaitMetric("keys_in_error", 0);
}

TEST_F(RotationTest, DisablingThePrimarySuspendsTheKeyEvenOnceItsFileIsGone) {
  Start();
  server->Write("keys/jwt.yaml", "primary: 2\ndisabled: [1, 2]\n");
  EXPECT_TRUE(ComesToAnswer(0, "VERSION_DISABLED"));
  fs::remove(server->key_folder() / "jwt.v2.pem");
  EXPECT_TRUE(ComesToAnswer(2, "VERSION_NOT_FOUND"));
  EXPECT_EQ(SignWith(0).reason, "VERSION_DISABLED");
  EXPECT_EQ(Metric("keys_in_error"), 0);
}

TEST_F(RotationTest, ALatePolicyTakesOverOnlyAKeyThatHasNotSigned) {
  StartWith({.key_files = {{"jwt.pem", TestPem(JwtKey())}, {"wrap.pem", TestPem(WrapKey())}}});
  EXPECT_EQ(SignWith(0).code, grpc::OK);
  for (const char* file : {"keys/wrap.yaml", "keys/jwt.yaml"}) {
    server->Write(file, "purpose: decrypt\n");
  }
  ASSERT_TRUE(server->AwaitLog("jwt.pem: its purpose is decrypt, but it has served"));
  ASSERT_TRUE(server->AwaitLog(R"("action":"policy_changed","key":"wrap")"));
  EXPECT_EQ(client->Call("Sign", SignRequestFor("wrap")).reason, "WRONG_PURPOSE");
}

// In the forms that release 0.1.0 wrote and took: no key records its purpose, a blind-signing key
// has no PSS OID, and a policy may be JSON.
TEST_F(RotationTest, FilesOfTheFirstReleaseStillOpen) {
  const std::string locked(AsText(ToPem(WrapKey(), std::nullopt, AsBytes("sesame"))));
  StartWith(
      {.key_files = {{"jwt.pem", "Made in C:\\new\\temp.\n" + TestPem(OldJwtKey())},
                     {"jwt.v2.pem", "{A note}\n" + TestPem(JwtKey())},
                     {"jwt.yaml", "{\"primary\": 2, \"disabled\": [1, 7], \"jwks\": true}"},
                     {"wrap.pem", locked},
                     {"wrap.yml", "\xEF\xBB\xBFpurpose: decrypt\r\npassphrase_file: ../secret\r\n"},
                     {"blind.pem", TestPem(WideKey())},
                     {"blind.yaml", "purpose: blind_sign\nprimary: 1\n"}},
       .flags = {"--access={dir}/access.yaml"},
       .files = {{"secret", "sesame\n"}, {"access.yaml", R"(rules:
  - identity: pipeline  # Its token is "test".
    token_sha256: 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08
    keys: "*"
    operations: [sign, decrypt, blind_sign])"}}});
  client = std::make_unique<RawClient>(server->grpc_address(), grpc::InsecureChannelCredentials(),
                                       std::vector<std::string>{"Bearer test"});
  EXPECT_TRUE(Verifies(JwtKey(), SignRequestFor("jwt"),
                       client->Get<v1::SignResponse>("Sign", SignRequestFor("jwt")).signature()));
  EXPECT_EQ(SignWith(1).reason, "VERSION_DISABLED");

  v1::BlindSignRequest blind;
  blind.set_key("blind");
  blind.set_blinded_message(AsText(TestInput(WideKey().public_key(), 1)));
  EXPECT_EQ(client->Get<v1::BlindSignResponse>("BlindSign", blind).blind_signature(),
            AsText(ReferencePrivateOperation(WideKey(), AsBytes(blind.blinded_message()))));
  v1::DecryptRequest decrypt;
  decrypt.set_key("wrap");
  decrypt.set_padding(v1::PADDING_OAEP);
  decrypt.set_hash(v1::HASH_SHA256);
  decrypt.set_ciphertext(AsText(TestInput(WrapKey().public_key(), 1)));
  EXPECT_EQ(client->Call("Decrypt", decrypt).reason, "DECRYPTION_FAILED");
}

TEST_F(RotationTest, BadRulesAndCertificatesAreRefusedAndGoodRulesReachOpenConnections) {
  StartWithTls();
  server->Write("access.yaml", "rules: [");
  server->Write("tls.key", "torn");
  server->Signal(SIGHUP);
  AwaitMetric(R"(reload_failures_total{source="access"})", 1);
  AwaitMetric(R"(reload_failures_total{source="tls"})", 1);
  EXPECT_EQ(SignWith(1).code, grpc::OK);

  server->Write("access.yaml", RulesFor("other"));
  EXPECT_TRUE(ComesToAnswer(1, "PERMISSION_DENIED"));
  EXPECT_TRUE(server->AwaitLog(R"("subject":"access","action":"changed")"));
}

TEST_F(RotationTest, HangupsDuringTheStartDoNotEndTheServer) {
  ServerProcess::Options options;
  for (int i = 0; i < 200; ++i) options.key_files[absl::StrCat("k", i, ".pem")] = TestPem(JwtKey());
  server = ServerProcess::Launch(options).value();
  ASSERT_TRUE(server->AwaitLog("stampede-server "));
  EXPECT_TRUE(Eventually([&] {
    server->Signal(SIGHUP);
    return absl::StrContains(server->Log(), "Reloading on SIGHUP");
  }));
  EXPECT_EQ(server->Stop(), 0);
}

}  // namespace
}  // namespace stampede
