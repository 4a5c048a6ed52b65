// Whatever the GPU does, no wrong byte leaves the server, every call is answered, and the server
// tells the truth about it.

#include <future>
#include <string>
#include <vector>

#include "absl/time/clock.h"
#include "rsa/test_keys.h"
#include "tests/server_fixture.h"

namespace stampede {
namespace {

using ::testing::AllOf;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

constexpr char kFailedChecks[] = "fault_checks_failed_total";
constexpr char kOnGpu[] = R"(operations_total{code="OK",engine="gpu",operation="sign"})";
constexpr char kOnCpu[] = R"(operations_total{code="OK",engine="cpu",operation="sign"})";
constexpr char kGpuHealthy[] =
    R"(engine_healthy{arithmetic="rns",device="host emulation",engine="gpu",index="1"})";

ServerProcess::Options FaultyServer(const std::string& fault, const char* flag = "--engine=gpu") {
  return {.key_files = {{"jwt.pem", TestPem(JwtKey())}},
          .flags = {flag, "{dir}/fault"},
          .files = {{"fault", fault}},
          .binary = "tests/faults/faulty-server"};
}

class DeviceFaultsTest : public ServerFixture {
 protected:
  void SetUp() override { StartWith(FaultyServer("none")); }
  void Inject(const std::string& fault) { server->Write("fault", fault); }

  void ExpectRightSignature(const std::string& message) {
    const v1::SignRequest request = SignRequestFor("jwt", message);
    EXPECT_TRUE(
        Verifies(JwtKey(), request, client->Get<v1::SignResponse>("Sign", request).signature()));
  }

  std::future<Outcome> SignInBackground() {
    return std::async(std::launch::async,
                      [this] { return client->Call("Sign", SignRequestFor("jwt")); });
  }

  void ExpectLoss(const char* cause) {
    EXPECT_EQ(server->AwaitExit(), 1);
    EXPECT_THAT(server->Log(), AllOf(HasSubstr(cause), HasSubstr("an engine was lost"),
                                     HasSubstr(R"("audit":"usage")")));
  }
};

TEST_F(DeviceFaultsTest, CorruptResultIsCountedAndRedoneOnTheCpu) {
  int faults = 0;
  for (const char* fault : {"half", "output", "stale"}) {
    SCOPED_TRACE(fault);
    Inject(fault);
    ExpectRightSignature(fault);
    EXPECT_EQ(Metric(kFailedChecks), ++faults);
    EXPECT_EQ(Metric(kOnCpu), faults);
    Inject("none");
    ExpectRightSignature("afterwards");
    EXPECT_EQ(Metric(kOnGpu), faults);
  }
  EXPECT_EQ(Metric(kGpuHealthy), 1);
  EXPECT_THAT(HttpGet("/readyz"), StartsWith("HTTP/1.1 200"));
  EXPECT_EQ(server->Stop(), 0);
}

TEST_F(DeviceFaultsTest, CorruptResidentKeyKeepsFailingAndRetiresTheDevice) {
  Inject("key");
  for (int i = 1; i <= 4; ++i) {
    ExpectRightSignature(std::to_string(i));
    Inject("none");
    EXPECT_EQ(Metric(kFailedChecks), i);
  }
  EXPECT_EQ(Metric(kOnGpu), 0);
  EXPECT_THAT(SignInBackground().get(), FailsWith(grpc::UNAVAILABLE, "ENGINE_FAILED"));
  ExpectLoss("it is retired");
}

TEST_F(DeviceFaultsTest, KeyThatFindsNoMemoryIsRefusedAlone) {
  Inject("allocation");
  server->Write("keys/larger.pem", TestPem(*TestKey(1100, 1000)));  // The first of its size class.
  server->Signal(SIGHUP);
  ASSERT_TRUE(server->AwaitLog("out of device memory"));
  EXPECT_EQ(Metric("keys_in_error"), 1);
  EXPECT_EQ(client->Call("Sign", SignRequestFor("larger")).reason, "KEY_NOT_FOUND");
  ExpectRightSignature("hello");
  EXPECT_EQ(Metric(kOnGpu), 1);
  EXPECT_THAT(HttpGet("/readyz"), StartsWith("HTTP/1.1 200"));
}

TEST_F(DeviceFaultsTest, FailedLaunchEndsTheServer) {
  Inject("launch");
  EXPECT_THAT(SignInBackground().get(), FailsWith(grpc::UNAVAILABLE, "ENGINE_FAILED"));
  ExpectLoss("failed to launch");
}

TEST_F(DeviceFaultsTest, StickyErrorEndsTheServer) {
  Inject("sticky");
  EXPECT_THAT(client->Call("BatchSign", Repeated(SignRequestFor("jwt"), 4096)),
              FailsWith(grpc::UNAVAILABLE, "ENGINE_FAILED"));
  ExpectLoss("illegal memory access");
}

TEST_F(DeviceFaultsTest, StallAnswersEveryWaitingCallAndEndsTheServer) {
  // A client that never acknowledges the goodbye keeps the server up for its grace.
  const Socket lingering(server->grpc_address());
  lingering.Send(kHttp2Greeting);
  Inject("stall");
  std::vector<std::future<Outcome>> calls;
  for (int i = 0; i < 4; ++i) {
    calls.push_back(SignInBackground());
    absl::SleepFor(absl::Milliseconds(20));  // So that some wait behind the first batch.
  }
  for (auto& call : calls) EXPECT_THAT(call.get(), FailsWith(grpc::UNAVAILABLE, "ENGINE_FAILED"));
  EXPECT_THAT(HttpGet("/readyz"), StartsWith("HTTP/1.1 503"));
  EXPECT_THAT(HttpGet("/healthz"), StartsWith("HTTP/1.1 503"));
  EXPECT_EQ(Metric(kGpuHealthy), 0);
  ExpectLoss("has stalled");
}

TEST_F(DeviceFaultsTest, FaultThatOnlyAReloadMeetsEndsTheServer) {
  ExpectRightSignature("before");
  Inject("sticky");
  server->Write("keys/new.pem", TestPem(OldJwtKey()));
  server->Signal(SIGHUP);
  ExpectLoss("illegal memory access");
}

TEST_F(DeviceFaultsTest, SigtermWipesTheResidentKey) {
  constexpr char kWiped[] = "A resident key was wiped";
  ExpectRightSignature("before");
  EXPECT_THAT(server->Log(), Not(HasSubstr(kWiped)));
  EXPECT_EQ(server->Stop(), 0);
  EXPECT_THAT(server->Log(), HasSubstr(kWiped));
}

TEST(DeviceFaultsAtStartTest, ServerSaysWhyAndDoesNotFallBackToTheCpu) {
  for (const auto& [fault, message] : {std::pair("install", "cannot use a GPU: no kernel image"),
                                       {"allocation", "cannot use a GPU: out of device memory"},
                                       {"half", "gave a wrong result"},
                                       {"stall", "failed its self-test: the GPU has stalled"}}) {
    EXPECT_THAT(ServerProcess::Run(FaultyServer(fault, "--engine=auto")),
                FieldsAre(1, AllOf(HasSubstr(message), Not(HasSubstr("Serving")))));
  }
}

}  // namespace
}  // namespace stampede
