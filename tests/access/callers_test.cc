// Every RPC, by every kind of caller, on real TLS.

#include <google/protobuf/descriptor.h>

#include "tests/access/secure_server.h"
#include "tests/slow_call.h"

namespace stampede {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class CallersTest : public SecureServerTest {
 protected:
  CallersTest() { StartWith(SecureOptions()); }

  static void ExpectEachRpcFails(const RawClient& caller, grpc::StatusCode code,
                                 const std::string& reason) {
    for (const auto& [rpc, request] : RequestForEachRpc()) {
      EXPECT_THAT(caller.Call(rpc, request), FailsWith(code, reason)) << rpc;
    }
  }

  // The call's code, or else that of a batch's item. Batch replies share their field numbers.
  static int CodeOf(const std::string& rpc, const Outcome& outcome) {
    if (outcome.code != grpc::OK || !rpc.starts_with("Batch")) return outcome.code;
    v1::BatchSignResponse reply;
    if (!reply.ParseFromString(outcome.reply) || reply.results_size() != 1) return grpc::UNKNOWN;
    EXPECT_EQ(reply.results(0).signature().empty(),
              reply.results(0).has_error() || rpc == "BatchVerify")
        << rpc;
    return reply.results(0).error().code();
  }
};

TEST_F(SecureServerTest, TheseTestsKnowEveryRpc) {
  const auto& service = *v1::SignRequest::descriptor()->file()->FindServiceByName("SignerService");
  for (int i = 0; i < service.method_count(); ++i) {
    const std::string rpc(service.method(i)->name());
    EXPECT_TRUE(RequestForEachRpc().contains(rpc)) << rpc;
  }
}

TEST_F(CallersTest, ACertificateOrATokenWithAccessMayCallEverything) {
  for (const RawClient& caller :
       {Caller(client_ca_.IssueClient(kMember)), TokenCaller(kMemberToken),
        Caller(client_ca_.NewIntermediate("Issuing CA").IssueClient(kMember))}) {
    for (const auto& [rpc, request] : RequestForEachRpc()) {
      const Outcome outcome = caller.Call(rpc, request);
      EXPECT_EQ(CodeOf(rpc, outcome), grpc::OK) << rpc << " " << outcome;
    }
  }
}

TEST_F(CallersTest, NoIdentityMayOnlyAskForHealth) {
  ExpectEachRpcFails(Caller(), grpc::UNAUTHENTICATED, "UNAUTHENTICATED");
  EXPECT_EQ(Caller().Call("/grpc.health.v1.Health/Check", "").reply, "\x08\x01");  // SERVING.
}

TEST_F(CallersTest, NoIdentityGetsEveryCallRefusedBeforeItIsSent) {
  for (const auto& [method, request] : RequestForEachRpc()) {
    EXPECT_THAT(SlowCall(Caller(), method).Await(),
                FailsWith(grpc::UNAUTHENTICATED, "UNAUTHENTICATED"));
  }
}

TEST_F(CallersTest, AnUntrustedOrExpiredCertificateFailsTheHandshake) {
  const TestAuthority namesake("Client CA");
  for (const TestCertificate& certificate :
       {namesake.IssueClient(kMember), server_ca_.IssueClient(kMember),
        client_ca_.IssueClient(kMember, absl::Now() - absl::Minutes(1))}) {
    ExpectEachRpcFails(Caller(certificate), grpc::UNAVAILABLE, "");
  }
  ExpectEachRpcFails(RawClient(server->grpc_address()), grpc::UNAVAILABLE, "");  // Plaintext.
  EXPECT_EQ(TokenCaller(kMemberToken).Call("GetServerInfo", "").code, grpc::OK);
}

TEST_F(CallersTest, AWrongTokenFailsEvenBesideAGoodCertificate) {
  const std::string good = std::string("Bearer ") + kMemberToken;
  for (const RawClient& caller :
       {TokenCaller("wrong"), Caller(client_ca_.IssueClient(kMember), {"Bearer wrong"}),
        Caller({}, {good, "Bearer wrong"})}) {
    ExpectEachRpcFails(caller, grpc::UNAUTHENTICATED, "UNAUTHENTICATED");
  }
}

TEST_F(CallersTest, AValidIdentityWithoutAccessGetsNothingOfAnyKey) {
  using namespace std::string_literals;
  for (const std::string& identity :
       {kNeighbour + ""s, "spiffe://example.org/stranger"s, "pipeline"s, kMember + "\0.other"s}) {
    SCOPED_TRACE(identity);
    const RawClient caller = Caller(client_ca_.IssueClient(identity));
    for (const auto& [rpc, request] : RequestForEachRpc()) {
      const Outcome outcome = caller.Call(rpc, request);
      if (rpc == "ListKeys") {
        EXPECT_EQ(outcome.code, grpc::OK);
        EXPECT_EQ(outcome.reply, "");
      } else if (rpc == "GetServerInfo") {
        EXPECT_EQ(outcome.code, identity == kNeighbour ? grpc::OK : grpc::PERMISSION_DENIED);
      } else {
        EXPECT_EQ(CodeOf(rpc, outcome), grpc::PERMISSION_DENIED) << rpc << " " << outcome;
      }
    }
  }
}

TEST_F(CallersTest, EachItemOfABatchIsJudgedAlone) {
  v1::BatchSignRequest batch;
  for (const char* key : {"jwt", "other", "jwt", "absent", "wrong", "other"}) {
    *batch.add_requests() = SignRequestFor(key);
  }
  const auto reply = TokenCaller(kMemberToken).Get<v1::BatchSignResponse>("BatchSign", batch);
  std::vector<std::string> verdicts;
  for (const v1::SignResult& result : reply.results()) {
    const bool is_signed = Verifies(JwtKey(), batch.requests(0), result.signature());
    verdicts.push_back(is_signed ? "signed" : result.error().reason());
  }
  // Only where a rule reaches does the caller learn that a key is missing.
  EXPECT_THAT(verdicts, ElementsAre("signed", "PERMISSION_DENIED", "signed", "PERMISSION_DENIED",
                                    "KEY_NOT_FOUND", "PERMISSION_DENIED"));
}

TEST_F(CallersTest, NoPageOfKeysHintsAtAHiddenOne) {
  const RawClient caller = TokenCaller(kMemberToken);
  v1::ListKeysRequest request;
  request.set_page_size(1);
  std::vector<std::string> names;
  do {
    const auto page = caller.Get<v1::ListKeysResponse>("ListKeys", request);
    EXPECT_THAT(page.SerializeAsString(), testing::Not(HasSubstr("other")));
    for (const v1::Key& key : page.keys()) names.push_back(key.name());
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  EXPECT_THAT(names, ElementsAre("blind", "jwt", "wrap"));
}

TEST_F(CallersTest, AnOpenConnectionLosesItsIdentityWhenItsCertificateExpires) {
  const absl::Time expiry = absl::Now() + absl::Seconds(3);
  const RawClient caller = Caller(client_ca_.IssueClient(kMember, expiry));
  ASSERT_EQ(caller.Call("GetServerInfo", "").code, grpc::OK);
  absl::SleepFor(expiry - absl::Now());
  ExpectEachRpcFails(caller, grpc::UNAUTHENTICATED, "UNAUTHENTICATED");
}

TEST_F(SecureServerTest, TokensAndRulesWorkOnAPlaintextUnixSocket) {
  ServerProcess::Options options = SecureOptions();
  options.flags = {"--access={dir}/access.yaml", "--listen=unix:{dir}/socket"};
  StartWith(options);
  const RawClient member(server->grpc_address(), grpc::InsecureChannelCredentials(),
                         {std::string("Bearer ") + kMemberToken});
  EXPECT_EQ(member.Call("Sign", SignRequestFor("jwt")).code, grpc::OK);
  EXPECT_EQ(member.Call("Sign", SignRequestFor("other")).code, grpc::PERMISSION_DENIED);
  EXPECT_EQ(client->Call("Sign", SignRequestFor("jwt")).code, grpc::UNAUTHENTICATED);
}

TEST_F(SecureServerTest, WithoutAClientCaACertificateIsNoIdentity) {
  ServerProcess::Options options = SecureOptions();
  std::erase(options.flags, "--tls-client-ca={dir}/ca.crt");
  StartWith(options);
  EXPECT_EQ(Caller(client_ca_.IssueClient(kMember)).Call("Sign", SignRequestFor("jwt")).code,
            grpc::UNAUTHENTICATED);
  EXPECT_EQ(TokenCaller(kMemberToken).Call("Sign", SignRequestFor("jwt")).code, grpc::OK);
}

}  // namespace
}  // namespace stampede
