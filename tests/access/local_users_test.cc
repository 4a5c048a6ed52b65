// Who may call a server that has no access rules.

#include <sys/stat.h>
#include <unistd.h>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "tests/access/secure_server.h"

namespace stampede {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr uid_t kStranger = 12345;
constexpr char kHealth[] = "/grpc.health.v1.Health/Check";
constexpr char kReflection[] = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo";
constexpr std::string_view kListServices("\x3a\x00", 2);

class LocalUsersTest : public SecureServerTest {
 protected:
  void SetUp() override {
    if (geteuid() != 0 || seteuid(kStranger) != 0) GTEST_SKIP() << "only root can be another user";
    PCHECK(seteuid(0) == 0);
  }

  void StartWithFlags(std::vector<std::string> flags) {
    ServerProcess::Options options = SecureOptions();
    options.flags = std::move(flags);
    StartWith(options);
  }

  // Its connection is `user`'s.
  static RawClient CallerAs(uid_t user, const std::string& address,
                            const std::shared_ptr<grpc::ChannelCredentials>& credentials =
                                grpc::InsecureChannelCredentials()) {
    RawClient caller(address, credentials);
    PCHECK(seteuid(user) == 0);
    EXPECT_EQ(caller.Call(kHealth, "").code, grpc::OK);
    PCHECK(seteuid(0) == 0);
    return caller;
  }

  static grpc::StatusCode Sign(const RawClient& caller) {
    return caller.Call("Sign", SignRequestFor("jwt")).code;
  }
};

TEST_F(LocalUsersTest, AnotherUserMayOnlyAskForHealth) {
  StartWithFlags({});
  const RawClient stranger = CallerAs(kStranger, server->grpc_address());
  for (const auto& [rpc, request] : RequestForEachRpc()) {
    const Outcome outcome = stranger.Call(rpc, request);
    EXPECT_THAT(outcome, FailsWith(grpc::PERMISSION_DENIED, "PERMISSION_DENIED")) << rpc;
    EXPECT_THAT(outcome.message, AllOf(HasSubstr("user 12345"), HasSubstr("--access")));
  }
  EXPECT_EQ(stranger.Call(kReflection, std::string(kListServices)).code, grpc::PERMISSION_DENIED);
  EXPECT_EQ(client->Call(kReflection, std::string(kListServices)).code, grpc::OK);
  EXPECT_EQ(stranger.Call(kHealth, "").reply, "\x08\x01");
  EXPECT_TRUE(server->AwaitLog(R"("detail":"the caller is user 12345")"));
}

TEST_F(LocalUsersTest, TheSameHoldsForIpv6AndMappedAddresses) {
  const auto started = ServerProcess::Start({.flags = {"--listen=[::1]:0"}});
  if (!started.ok()) GTEST_SKIP() << "there is no IPv6";
  for (const auto& [listen, host] :
       {std::pair("--listen=[::1]:0", "[::1]"), {"--listen=127.0.0.1:0", "[::ffff:127.0.0.1]"}}) {
    StartWithFlags({listen});
    const std::string& bound = server->grpc_address();
    const std::string address = host + bound.substr(bound.rfind(':'));
    EXPECT_EQ(Sign(CallerAs(0, address)), grpc::OK) << host;
    EXPECT_EQ(Sign(CallerAs(kStranger, address)), grpc::PERMISSION_DENIED) << host;
  }
}

TEST_F(LocalUsersTest, TlsAloneLetsNoOtherUserIn) {
  StartWithFlags({"--tls-cert={dir}/tls.crt", "--tls-key={dir}/tls.key"});
  const auto tls = grpc::SslCredentials({.pem_root_certs = server_ca_.certificate()});
  EXPECT_EQ(Sign(CallerAs(0, server->grpc_address(), tls)), grpc::OK);
  EXPECT_EQ(Sign(CallerAs(kStranger, server->grpc_address(), tls)), grpc::PERMISSION_DENIED);
}

TEST_F(LocalUsersTest, InsecureOrAUnixSocketLetsAnotherUserIn) {
  StartWithFlags({"--insecure"});
  EXPECT_EQ(Sign(CallerAs(kStranger, server->grpc_address())), grpc::OK);

  const std::string path = absl::StrCat("/tmp/stampede-users-", getpid());
  StartWithFlags({"--listen=unix:" + path});
  ASSERT_EQ(chmod(path.c_str(), 0666), 0);
  EXPECT_EQ(Sign(CallerAs(kStranger, server->grpc_address())), grpc::OK);
  EXPECT_EQ(server->Stop(), 0);
}

}  // namespace
}  // namespace stampede
