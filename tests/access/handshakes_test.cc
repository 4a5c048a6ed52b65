// What an operator learns of TLS handshakes, and when a connection must make a new one.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tests/access/secure_server.h"

namespace stampede {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::Not;

constexpr char kFailures[] = "tls_handshakes_failed_total";

class HandshakesTest : public SecureServerTest {
 protected:
  static grpc::StatusCode Ask(const RawClient& caller) {
    return caller.Call("GetServerInfo", "").code;
  }

  ServerProcess::Exit Check(const CertificateSpec& spec) const {
    const TestCertificate pair = server_ca_.Issue(spec);
    ServerProcess::Options options = SecureOptions();
    options.files["tls.crt"] = pair.certificate;
    options.files["tls.key"] = pair.key;
    options.flags.emplace_back("--check");
    return ServerProcess::Run(options);
  }
};

TEST_F(HandshakesTest, AFailureIsLoggedWithItsPeerAndCause) {
  StartWith(SecureOptions());
  const Socket earlier(server->grpc_address()), plaintext(server->grpc_address()),
      later(server->grpc_address());
  plaintext.Send(kHttp2Greeting);
  EXPECT_TRUE(server->AwaitLog(
      absl::StrCat("with 127.0.0.1:", plaintext.port(), " failed: it does not speak TLS")));
  EXPECT_EQ(Metric(kFailures), 1);

  Ask(Caller(client_ca_.IssueClient(kMember, absl::Now() - absl::Minutes(1))));
  EXPECT_TRUE(server->AwaitLog("its certificate was refused: certificate has expired"));
  Ask(RawClient(server->grpc_address(), grpc::SslCredentials({client_ca_.certificate()})));
  AwaitMetric(kFailures, 3);
  EXPECT_TRUE(server->AwaitLog("The TLS handshake with 127.0.0.1:", 3)) << server->Log();
}

TEST_F(HandshakesTest, ProbesAndCallersAreNoFailuresAndAFloodIsCountedButHardlyLogged) {
  StartWith(SecureOptions());
  for (int i = 0; i < 100; ++i) const Socket probe(server->grpc_address());
  EXPECT_EQ(Ask(TokenCaller(kMemberToken)), grpc::OK);
  for (int i = 0; i < 100; ++i) {
    const Socket plaintext(server->grpc_address());
    plaintext.Send(kHttp2Greeting);
    plaintext.ReadAll();
  }
  AwaitMetric(kFailures, 100);
  ASSERT_EQ(server->Stop(), 0);
  const std::vector<std::string> between = absl::StrSplit(server->Log(), "andshake");
  EXPECT_LT(between.size(), 50) << server->Log();
}

TEST_F(HandshakesTest, RemovingAClientCaReachesOpenConnections) {
  StartWith(SecureOptions());
  const RawClient caller = Caller(client_ca_.IssueClient(kMember));
  const TestAuthority next_ca("Next CA");
  ASSERT_EQ(Ask(caller), grpc::OK);
  Reload("ca.crt", next_ca.certificate() + client_ca_.certificate(), "tls", "changed");
  EXPECT_EQ(Ask(caller), grpc::OK);
  EXPECT_THAT(server->Log(), Not(HasSubstr("CA was removed")));
  Reload("ca.crt", next_ca.certificate(), "tls", "changed");
  EXPECT_TRUE(Eventually([&] { return Ask(caller) == grpc::UNAVAILABLE; }));
}

TEST_F(HandshakesTest, CheckRefusesAClientsCertificateAndNamesAKeyThatPythonCannotUse) {
  EXPECT_THAT(Check({.extended_key_usage = "clientAuth"}), FieldsAre(1, HasSubstr("serverAuth")));
  EXPECT_THAT(Check({.key_kind = "P-384"}), FieldsAre(0, Not(HasSubstr("Python"))));
  for (const std::string kind : {"P-521", "ED25519"}) {
    EXPECT_THAT(Check({.key_kind = kind}),
                FieldsAre(0, AllOf(ContainsRegex("tls.crt: its key is " + kind),
                                   HasSubstr("the Python client"))));
  }
}

}  // namespace
}  // namespace stampede
