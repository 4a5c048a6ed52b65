// The access file and the TLS files change under a running server.

#include <fstream>

#include "absl/strings/str_replace.h"
#include "tests/access/secure_server.h"
#include "tests/slow_call.h"

namespace stampede {
namespace {

using testing::HasSubstr;

class ReloadTest : public SecureServerTest {
 protected:
  ReloadTest() { StartWith(SecureOptions()); }

  static grpc::StatusCode Sign(const RawClient& caller, const std::string& key = "jwt") {
    return caller.Call("Sign", SignRequestFor(key)).code;
  }
};

TEST_F(ReloadTest, NewRulesReachOpenConnectionsAndBadOnesDoNot) {
  const RawClient caller = Caller(client_ca_.IssueClient(kMember));
  EXPECT_EQ(Sign(caller), grpc::OK);
  Reload("access.yaml", "rules:\n  - identity: cut-short\n", "access", "refused");
  EXPECT_THAT(server->Log(), HasSubstr("access.yaml: line 2"));
  EXPECT_EQ(Sign(caller), grpc::OK);

  // With no signal.
  server->Write("access.yaml",
                absl::StrReplaceAll(SecureOptions().files["access.yaml"], {{"jwt", "other"}}));
  ASSERT_TRUE(server->AwaitLog(R"("subject":"access","action":"changed")"));
  EXPECT_EQ(Sign(caller), grpc::PERMISSION_DENIED);
  EXPECT_EQ(Sign(caller, "other"), grpc::OK);
}

TEST_F(ReloadTest, HalfAFileThatIsWiderThanTheWholeNeverApplies) {
  const RawClient caller = Caller(client_ca_.IssueClient(kMember));
  std::ofstream writer(server->folder() / "access.yaml");
  writer << "rules:\n- identity: " << kMember << "\n  operations: sign\n  keys: o*" << std::flush;
  server->Signal(SIGHUP);
  ASSERT_TRUE(server->AwaitLog("access.yaml: a program still has it open for writing"));
  EXPECT_EQ(Sign(caller, "other"), grpc::PERMISSION_DENIED);
  writer << "-staging\n";
  writer.close();
  ASSERT_TRUE(server->AwaitLog(R"("subject":"access","action":"changed")"));
  EXPECT_EQ(Sign(caller, "other"), grpc::PERMISSION_DENIED);
  EXPECT_EQ(Sign(caller), grpc::PERMISSION_DENIED);
}

TEST_F(ReloadTest, ABatchThatIsSentSlowlyKeepsNoWithdrawnRight) {
  const RawClient caller = Caller(client_ca_.IssueClient(kMember));
  const std::string batch = Repeated(SignRequestFor("jwt"), 1).SerializeAsString();
  SlowCall in_time(caller, "BatchSign"), late(caller, "BatchSign");
  const auto code_of_item = [&](SlowCall& call) {
    call.Send(batch);
    v1::BatchSignResponse reply;
    const bool has_item = reply.ParseFromString(call.Await().reply) && reply.results_size() == 1;
    return has_item ? reply.results(0).error().code() : grpc::UNKNOWN;
  };
  EXPECT_EQ(code_of_item(in_time), grpc::OK);
  Reload("access.yaml",
         absl::StrReplaceAll(SecureOptions().files["access.yaml"], {{"jwt", "other"}}), "access",
         "changed");
  EXPECT_EQ(code_of_item(late), grpc::PERMISSION_DENIED);
}

TEST_F(ReloadTest, HandshakesUseTheOldPairUntilBothFilesAreNew) {
  const TestAuthority next_ca("Next CA");
  const TestCertificate next = next_ca.IssueServer();
  const auto trusting_only_next = [&] {
    return RawClient(server->grpc_address(), grpc::SslCredentials({next_ca.certificate()}),
                     {std::string("Bearer ") + kMemberToken});
  };
  Reload("tls.crt", next.certificate, "tls", "refused");
  const RawClient old_connection = TokenCaller(kMemberToken);
  EXPECT_EQ(Sign(old_connection), grpc::OK);
  EXPECT_EQ(Sign(trusting_only_next()), grpc::UNAVAILABLE);

  Reload("tls.key", next.key, "tls", "changed");
  EXPECT_EQ(Sign(trusting_only_next()), grpc::OK);
  EXPECT_EQ(Sign(TokenCaller(kMemberToken)), grpc::UNAVAILABLE);
  EXPECT_EQ(Sign(old_connection), grpc::OK);
}

TEST_F(ReloadTest, TheClientCaRotates) {
  const TestAuthority next_ca("Next CA");
  const TestCertificate old_client = client_ca_.IssueClient(kMember);
  const TestCertificate new_client = next_ca.IssueClient(kMember);
  Reload("ca.crt", "", "tls", "refused");
  EXPECT_EQ(Sign(Caller(old_client)), grpc::OK);
  EXPECT_EQ(Sign(Caller(new_client)), grpc::UNAVAILABLE);
  Reload("ca.crt", client_ca_.certificate() + next_ca.certificate(), "tls", "changed");
  EXPECT_EQ(Sign(Caller(old_client)), grpc::OK);
  EXPECT_EQ(Sign(Caller(new_client)), grpc::OK);
  Reload("ca.crt", next_ca.certificate(), "tls", "changed");
  EXPECT_EQ(Sign(Caller(old_client)), grpc::UNAVAILABLE);
  EXPECT_EQ(Sign(Caller(new_client)), grpc::OK);
}

}  // namespace
}  // namespace stampede
