// Whatever a client does to a port, other callers are served and memory stays bounded.

#include <sys/resource.h>

#include <deque>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "rsa/test_keys.h"
#include "stampede/v1/signer.grpc.pb.h"
#include "tests/server_fixture.h"
#include "tests/slow_call.h"
#include "tests/uploader.h"

namespace stampede {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr int kMebibyte = 1 << 20;
constexpr char kSign[] = "/stampede.v1.SignerService/Sign";
constexpr char kCheck[] = "/grpc.health.v1.Health/Check";
constexpr char kWatch[] = "/grpc.health.v1.Health/Watch";

class TransportTest : public ServerFixture {
 protected:
  // `client` has the token "test". "foo" is another tenant's.
  void StartWithRules() {
    Start({"--access={dir}/access.yaml"}, {{"access.yaml", R"(rules:
  - identity: issuer
    token_sha256: 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08
    keys: ["*"]
    operations: [sign]
  - identity: tenant
    token_sha256: 2c26b46b68ffc68ff99b453c1d30413413422d706483bfa0f98a5e886266e7ae
    keys: ["*"]
    operations: [sign]
)"}});
    client = std::make_unique<RawClient>(NewCaller());
    ExpectServing();
  }

  RawClient NewCaller() const {
    return RawClient(server->grpc_address(), grpc::InsecureChannelCredentials(), {"Bearer test"});
  }

  void ExpectServing() {
    const RawClient caller = NewCaller();
    EXPECT_EQ(caller.Call("Sign", SignRequestFor("jwt")).code, grpc::OK);
    EXPECT_EQ(caller.Call(kCheck, "").code, grpc::OK);
    EXPECT_THAT(HttpGet("/healthz"), StartsWith("HTTP/1.1 200"));
    EXPECT_THAT(HttpGet("/metrics"), HasSubstr("stampede_keys_loaded 3"));
  }

  // Leaves 300 requests of 4 MB unfinished, while `client` goes on signing.
  void LeaveUnfinished(Uploader& uploader, const char* path) {
    for (int i = 0; i < 300; ++i) {
      uploader.Upload(path, 4'000'000);
      if (i % 6 == 0) ASSERT_EQ(client->Call("Sign", SignRequestFor("jwt")).code, grpc::OK);
    }
    ExpectServing();
  }
};

class StrangerTest : public TransportTest, public testing::WithParamInterface<const char*> {};

INSTANTIATE_TEST_SUITE_P(
    Methods, StrangerTest,
    testing::Values(kSign, "/stampede.v1.SignerService/BatchSign",
                    "/stampede.v1.SignerService/GetKey", kCheck, kWatch,
                    "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
                    "/no.Such/Method"));

TEST_P(StrangerTest, HugeAndUnfinishedRequestsHarmNobody) {
  StartWithRules();
  const int before = PeakMebibytes();
  Uploader stranger(server->grpc_address());
  EXPECT_LT(stranger.Upload(GetParam(), 1'200'000'000), 4 * kMebibyte);
  LeaveUnfinished(stranger, GetParam());
  ExpectGrowthBelow(64, before);
}

TEST_F(TransportTest, AStrangersUnfinishedRequestIsLogged) {
  StartWithRules();
  Uploader stranger(server->grpc_address());
  stranger.Upload(kSign, 1000);
  EXPECT_TRUE(server->AwaitLog(R"("reason":"UNAUTHENTICATED","method":"Sign")"));
}

TEST_F(TransportTest, AKnownCallersOversizedRequestIsRefusedOnItsLength) {
  StartWithRules();
  const int before = PeakMebibytes();
  Uploader tenant(server->grpc_address(), "foo");
  for (int i = 0; i < 100; ++i) EXPECT_LT(tenant.Upload(kSign, 1'200'000'000), 4 * kMebibyte);
  AwaitMetric("in_flight_bytes", 0);  // They were ended, not merely left waiting.
  // Not even a call on its own connection suffers.
  SlowCall beside(*client, kCheck);
  EXPECT_EQ(client->Call("Sign", std::string(8 * kMebibyte, 'x')).code, grpc::RESOURCE_EXHAUSTED);
  beside.Send("");
  EXPECT_EQ(beside.Await().code, grpc::OK);
  ExpectServing();
  ExpectGrowthBelow(64, before);
}

TEST_F(TransportTest, AKnownCallersUnfinishedRequestsAreReadAFewAtATime) {
  StartWithRules();
  const int before = PeakMebibytes();
  Uploader tenant(server->grpc_address(), "foo");
  LeaveUnfinished(tenant, "/stampede.v1.SignerService/BatchSign");
  ExpectGrowthBelow(768, before);  // 128 whole, and a window of each of the rest.
}

TEST_F(TransportTest, AllThatOneCallerCanLeaveUnfinishedHarmsNobody) {
  StartWithRules();
  std::deque<Uploader> connections;
  for (int i = 0; i < 6; ++i) {
    Uploader& tenant = connections.emplace_back(server->grpc_address(), "foo");
    for (int call = 0; call < 400; ++call) tenant.Upload(kSign, 4'000'000);
  }
  AwaitMetric(R"(refused_requests_total{reason="queue_full"})", 2400 - 2048);
  EXPECT_EQ(client->Call("Sign", SignRequestFor("jwt")).code, grpc::OK);
  ExpectServing();
}

TEST_F(TransportTest, ABurstOfHealthChecksAllPass) {
  Start();
  std::vector<std::jthread> probers(32);
  for (std::jthread& prober : probers) {
    prober = std::jthread([this] {
      for (int i = 0; i < 50; ++i) ASSERT_EQ(client->Call(kCheck, "").code, grpc::OK);
    });
  }
}

TEST_F(TransportTest, StalledHealthRequestsGiveWay) {
  Start();
  std::deque<SlowCall> stalled;
  for (int i = 0; i < 3; ++i) stalled.emplace_back(*client, kCheck);
  absl::SleepFor(absl::Seconds(1));  // Only their age makes them stalled.
  EXPECT_EQ(client->Call(kCheck, "\x0a\x05other").code, grpc::NOT_FOUND);
}

TEST_F(TransportTest, HealthWatchersHearOfTheShutdownAndUnknownNamesAreNotFound) {
  Start();
  EXPECT_EQ(client->Call(kCheck, "\x0a\x05other").code, grpc::NOT_FOUND);
  SlowCall unknown(*client, kWatch);
  unknown.Send("\x0a\x05other");
  EXPECT_EQ(unknown.ReadReply(), "\x08\x03");
  std::deque<SlowCall> watchers;
  for (int i = 0; i < 50; ++i) {
    watchers.emplace_back(*client, kWatch).Send("");
    EXPECT_EQ(watchers.back().ReadReply(), "\x08\x01");
  }
  server->Signal(SIGTERM);
  for (SlowCall& watcher : watchers) EXPECT_EQ(watcher.ReadReply(), "\x08\x02");
  EXPECT_EQ(server->AwaitExit(), 0);
}

TEST_F(TransportTest, ARoundTripCarries31MessagesOf16KibibytesUnlessTheFlagSaysOtherwise) {
  Start();
  // At 50 ms, that is 620 a second.
  EXPECT_GT(Uploader(server->grpc_address()).window(), 31 * (16384 + 100));
  Start({"--receive-window", "64KiB"});
  EXPECT_EQ(Uploader(server->grpc_address()).window() >> 10, 64);
}

TEST_F(TransportTest, IdleConnectionsGiveWayToCallersAndToReloads) {
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  if (files.rlim_max < 2000) GTEST_SKIP() << "too few files may be open";
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  StartWithRules();
  const rlimit few = {1024, 1024};
  ASSERT_EQ(prlimit(server->pid(), RLIMIT_NOFILE, &few, nullptr), 0);

  ASSERT_EQ(client->Call("Sign", SignRequestFor("jwt")).code, grpc::OK);
  SlowCall on_the_oldest_connection(*client, "Sign");
  std::deque<Socket> idle;
  for (int i = 0; i < 1100; ++i) {
    idle.emplace_back(server->grpc_address()).Send(i % 2 == 0 ? kHttp2Greeting : "");
  }
  ExpectServing();
  on_the_oldest_connection.Send(SignRequestFor("jwt").SerializeAsString());
  EXPECT_EQ(on_the_oldest_connection.Await().code, grpc::OK);

  server->Write("keys/new.pem", TestPem(OldJwtKey()));
  AwaitMetric("keys_loaded", 4);
  server->Write("access.yaml",
                "rules: [{identity: other.example.org, keys: [a], operations: [get]}]");
  ASSERT_TRUE(server->AwaitLog(R"("subject":"access","action":"changed")"));
  EXPECT_TRUE(server->AwaitLog("that have shown no identity"));
}

TEST_F(TransportTest, FiveThousandIdleConnectionsHurtNobody) {
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  if (files.rlim_max < 6000) GTEST_SKIP() << "too few files may be open";
  files.rlim_cur = 1024;  // For the server to inherit.
  setrlimit(RLIMIT_NOFILE, &files);
  Start();
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);

  const int before = PeakMebibytes();
  std::deque<Socket> idle;
  for (int i = 0; i < 5000; ++i) idle.emplace_back(server->grpc_address()).Send(kHttp2Greeting);
  ExpectServing();
  ExpectGrowthBelow(512, before);
}

TEST_F(TransportTest, SlowAndGarbageHttpClientsDoNotBlockProbes) {
  Start();
  std::deque<Socket> clients;
  for (int i = 0; i < 600; ++i) {
    const std::string openings[] = {
        "", "GET /healthz HTTP/1.1\r\nHost: ", "GET /metrics HTTP/1.1\r\n\r\n",
        "POST / HTTP/1.1\r\nContent-Length: 99999999\r\n\r\n", std::string(9000, '\xff')};
    clients.emplace_back(server->http_address()).Send(openings[i % std::size(openings)]);
  }
  const std::jthread trickle([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); absl::SleepFor(absl::Milliseconds(100))) {
      for (const Socket& slow : clients) slow.Send("x");
    }
  });
  ExpectServing();
}

TEST_F(TransportTest, HugeHttpRequestsAreNotKept) {
  Start();
  const int before = PeakMebibytes();
  const std::string filler(kMebibyte, 'x');
  for (const char* opening : {"POST / HTTP/1.1\r\nContent-Length: 134217728\r\n\r\n",
                              "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n8000000\r\n",
                              "POST / HTTP/1.1\r\n\r\n", "GET / HTTP/1.1\r\nHost: ", "GET /"}) {
    const Socket sender(server->http_address());
    sender.Send(opening);
    for (int i = 0; i < 128; ++i) sender.Send(filler);
  }
  ExpectServing();
  ExpectGrowthBelow(32, before);
}

TEST_F(TransportTest, InputFarPastTheLimitsIsRefusedInLittleMemory) {
  Start();
  const int before = PeakMebibytes();
  for (const char* method : {"BatchSign", "BatchDecrypt", "BatchBlindSign"}) {
    const Outcome outcome = client->Call(method, EmptyItems(2 * kMebibyte));
    EXPECT_THAT(outcome, FailsWith(grpc::INVALID_ARGUMENT, "BATCH_TOO_LARGE"));
    EXPECT_EQ(outcome.message, "requests has 2097152 items; a batch has 1 to 4096");
    EXPECT_EQ(client->Call(method, EmptyItems(4096)).code, grpc::OK);
    EXPECT_EQ(client->Call(method, EmptyItems(4097)).reason, "BATCH_TOO_LARGE");
  }
  const Outcome long_name = client->Call("Sign", SignRequestFor(std::string(3 * kMebibyte, 'k')));
  EXPECT_THAT(long_name, FailsWith(grpc::INVALID_ARGUMENT, "INVALID_KEY_NAME"));
  EXPECT_LT(long_name.message.size(), 1000);
  EXPECT_EQ(client->Call("Sign", std::string(8 * kMebibyte, 'x')).code, grpc::RESOURCE_EXHAUSTED);
  ExpectServing();
  ExpectGrowthBelow(64, before);
}

TEST_F(TransportTest, CompressedRequestIsRefusedWithoutBeingInflated) {
  Start();
  const int before = PeakMebibytes();
  const auto stub = v1::SignerService::NewStub(client->channel());
  for (const auto algorithm : {GRPC_COMPRESS_GZIP, GRPC_COMPRESS_DEFLATE}) {
    grpc::ClientContext single, batch;
    single.set_compression_algorithm(algorithm);
    batch.set_compression_algorithm(algorithm);
    v1::SignResponse response;
    v1::BatchSignResponse results;
    const v1::SignRequest request = SignRequestFor("jwt", std::string(100 * kMebibyte, 'x'));
    EXPECT_EQ(stub->Sign(&single, request, &response).error_code(), grpc::UNIMPLEMENTED);
    EXPECT_EQ(stub->BatchSign(&batch, Repeated(request, 1), &results).error_code(),
              grpc::UNIMPLEMENTED);
  }
  ExpectGrowthBelow(32, before);
}

}  // namespace
}  // namespace stampede
