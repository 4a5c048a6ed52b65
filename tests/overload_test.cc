// Callers who send more than their share are refused, and the rest are served.

#include <sched.h>
#include <unistd.h>

#include <deque>
#include <future>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "rsa/test_keys.h"
#include "tests/server_fixture.h"
#include "tests/slow_call.h"
#include "tests/unread_calls.h"

namespace stampede {
namespace {

using ::testing::StartsWith;

constexpr char kQueueDepth[] = R"(queue_depth{engine="cpu"})";
constexpr char kRefused[] = R"(refused_requests_total{reason="queue_full"})";
constexpr char kBatchSign[] = "/stampede.v1.SignerService/BatchSign";
constexpr int kMebibyte = 1 << 20;

class OverloadTest : public ServerFixture {
 protected:
  // Four at a time, since a share is overshot by the calls that are being read.
  void SendInRounds(UnreadCalls& calls, int count) {
    constexpr char kAnswered[] =
        R"(request_duration_seconds_count{method="BatchSign",protocol="grpc"})";
    const double before = Metric(kAnswered);
    for (int sent = 4; sent <= count; sent += 4) {
      calls.SendMore(4);
      AwaitMetric(kAnswered, before + sent);
    }
  }

  void ExpectSinglesToPassAFlood() {
    std::future<Outcome> flood = SignInBackground(*client, 4096, "wide");
    ASSERT_TRUE(Eventually([&] { return Metric(kQueueDepth) > 0; }));
    EXPECT_THAT(client->Call("Sign", SignRequestFor("wide")),
                FailsWith(grpc::RESOURCE_EXHAUSTED, "QUEUE_FULL"));
    const RawClient other(server->grpc_address());
    for (const char* key : {"jwt", "wide", "jwt", "wide"}) {
      EXPECT_EQ(other.Call("Sign", SignRequestFor(key)).code, grpc::OK);
    }
    EXPECT_GT(Metric(kQueueDepth), 0) << "the singles waited for the whole flood";
    server->Stop(SIGKILL);
    flood.wait();
  }
};

TEST_F(OverloadTest, SinglesPassAnotherConnectionsFlood) {
  Start();
  ExpectSinglesToPassAFlood();
}

TEST_F(OverloadTest, SinglesPassAFloodOnAUnixSocket) {
  // A socket's path is limited to 107 bytes, which a test's own folder can exceed.
  const std::string socket = absl::StrCat("/tmp/stampede-overload-", getpid());
  Start({"--listen=unix:" + socket});
  ExpectSinglesToPassAFlood();
  unlink(socket.c_str());
}

TEST_F(OverloadTest, FullShareRefusesOnTheHeadersCountsExactlyAndSparesOthers) {
  Start({"--max-queue", "2", "--max-batch-size", "4", "--max-batch-delay", "1h"});
  std::future<Outcome> accepted = SignInBackground(*client, 2);
  AwaitMetric(kQueueDepth, 2);
  const int before = PeakMebibytes();
  const auto refused = FailsWith(grpc::RESOURCE_EXHAUSTED, "QUEUE_FULL");
  for (const char* method : {"Sign", "Decrypt", "BlindSign", "BatchDecrypt", "BatchBlindSign"}) {
    EXPECT_THAT(SlowCall(*client, method).Await(), refused) << method;
  }
  const std::string batch = Repeated(SignRequestFor("jwt"), 4096).SerializeAsString();
  for (int i = 0; i < 500; ++i) ASSERT_THAT(client->Call("BatchSign", batch), refused);
  EXPECT_EQ(Metric(kRefused), 505);
  EXPECT_EQ(
      Metric(R"(requests_total{code="RESOURCE_EXHAUSTED",method="BatchSign",protocol="grpc"})"),
      500);
  EXPECT_EQ(Metric(R"(operations_total{code="RESOURCE_EXHAUSTED",engine="none",operation="sign"})"),
            0);
  EXPECT_EQ(client->Call("GetServerInfo", "").code, grpc::OK);
  EXPECT_THAT(HttpGet("/readyz"), StartsWith("HTTP/1.1 200"));

  // These fill the batch, which empties the queue.
  const RawClient other(server->grpc_address());
  EXPECT_EQ(other.Call("BatchSign", EmptyItems(4097)).reason, "BATCH_TOO_LARGE");
  EXPECT_EQ(SignInBackground(other, 2).get().code, grpc::OK);
  EXPECT_EQ(accepted.get().code, grpc::OK);
  EXPECT_EQ(SignInBackground(*client, 64).get().code, grpc::OK);
  ExpectGrowthBelow(32, before);
}

TEST_F(OverloadTest, ABurstOfSmallCallsWithinTheShareWaitsAndIsNotRefused) {
  Start({"--max-queue", "5000"});
  const UnreadCalls burst(server->grpc_address(), "/stampede.v1.SignerService/Sign",
                          SignRequestFor("jwt").SerializeAsString(), 2000);
  AwaitMetric(R"(requests_total{code="OK",method="Sign",protocol="grpc"})", 2000);
}

// `client` has queued one call of 4,000 RSA-8192 items, which is many times the queue.
class HeavyTenantTest : public OverloadTest {
 protected:
  void SetUp() override {
    StartWith({.key_files = {{"jwt.pem", TestPem(JwtKey())},
                             {"root.pem", TestPem(*TestKey(4096, 4096))}}});
    heavy = SignInBackground(*client, 4000, "root");
    ASSERT_TRUE(Eventually([&] { return Metric(kQueueDepth) > 0; }));
  }
  void TearDown() override { server->Stop(SIGKILL); }

  std::future<Outcome> heavy;
};

TEST_F(HeavyTenantTest, AnothersBatchesAreNeverRefusedAndGetHalfTheEngine) {
  EXPECT_GT(Metric(kQueueDepth), Metric(R"(queue_capacity{engine="cpu"})"));
  const RawClient other(server->grpc_address());
  constexpr int kCalls = 10, kItems = 540;
  const double depth = Metric(kQueueDepth);
  for (int i = 0; i < kCalls; ++i) ASSERT_EQ(SignInBackground(other, kItems).get().code, grpc::OK);
  // An even split gives 1, and past 3 the other would be four times slower. Turns by batch give 12.
  const double heavys_time_over_others = (depth - Metric(kQueueDepth)) / (kCalls * kItems);
  EXPECT_LT(heavys_time_over_others, 3);
  EXPECT_GT(heavys_time_over_others, 0.5);
}

TEST_F(OverloadTest, OtherCallersSinglesPassAGpusBacklogOnTheCpu) {
  // The server inherits one core, so that the emulated GPU is far from done with the backlog.
  cpu_set_t all, one = {};
  ASSERT_EQ(sched_getaffinity(0, sizeof(all), &all), 0);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
  StartWith({.key_files = {{"jwt.pem", TestPem(JwtKey())}},
             .flags = {"--engine=auto", "--max-batch-size=1", "{dir}/no-fault"},
             .binary = "tests/faults/faulty-server"});
  ASSERT_EQ(sched_setaffinity(0, sizeof(all), &all), 0);
  std::future<Outcome> backlog = SignInBackground(*client, 4096);
  ASSERT_TRUE(Eventually([&] { return Metric(R"(queue_depth{engine="gpu"})") > 0; }));
  EXPECT_EQ(RawClient(server->grpc_address()).Call("Sign", SignRequestFor("jwt")).code, grpc::OK);
  EXPECT_EQ(Metric(R"(operations_total{code="OK",engine="cpu",operation="sign"})"), 1);
  EXPECT_EQ(Metric(R"(operations_total{code="OK",engine="gpu",operation="sign"})"), 0);
  server->Stop(SIGKILL);
  backlog.wait();
}

TEST_F(OverloadTest, CancelledCallIsDroppedBeforeItRuns) {
  Start({"--max-batch-size", "3", "--max-batch-delay", "1h"});
  {
    const UnreadCalls single(server->grpc_address(), "/stampede.v1.SignerService/Sign",
                             SignRequestFor("jwt").SerializeAsString(), 1);
    const UnreadCalls batch(server->grpc_address(), "/stampede.v1.SignerService/BatchSign",
                            Repeated(SignRequestFor("jwt"), 1).SerializeAsString(), 1);
    AwaitMetric(kQueueDepth, 2);
  }
  // Nothing shows when the cancellations have arrived.
  absl::SleepFor(absl::Milliseconds(500));
  EXPECT_EQ(client->Call("Sign", SignRequestFor("jwt")).code, grpc::OK);
  EXPECT_EQ(Metric(R"(dropped_items_total{reason="cancelled"})"), 2);
  EXPECT_EQ(Metric(R"(batch_size_sum{engine="cpu"})"), 1);
}

// With an unknown field of 1 MiB. The reply has an error for each item.
std::string BulkyRequest() {
  return EmptyItems(4096) + "\x7a\x80\x80\x40" + std::string(kMebibyte, 'x');
}

TEST_F(OverloadTest, CallerWhoNeverReadsIsRefusedAtItsShareOfTheBytes) {
  Start();
  const int before = PeakMebibytes();
  {
    UnreadCalls calls(server->grpc_address(), kBatchSign, BulkyRequest(), 0);
    SendInRounds(calls, 1200);
    EXPECT_GT(Metric(kRefused), 1000);
    EXPECT_GE(Metric("in_flight_bytes"), 128 * kMebibyte);
    EXPECT_LT(Metric("in_flight_bytes"), 136 * kMebibyte);
    EXPECT_EQ(client->Call("BatchSign", BulkyRequest()).code, grpc::OK);
    EXPECT_EQ(client->Call("Sign", SignRequestFor("jwt")).code, grpc::OK);
  }
  AwaitMetric("in_flight_bytes", 0);
  ExpectGrowthBelow(448, before);
}

TEST_F(OverloadTest, ManyCallersWhoNeverReadShutNobodyOut) {
  Start();
  std::deque<UnreadCalls> callers;
  for (int i = 0; i < 16; ++i) {
    SendInRounds(callers.emplace_back(server->grpc_address(), kBatchSign, BulkyRequest(), 0),
                 std::max(4, 128 >> i));
  }
  EXPECT_GT(Metric("in_flight_bytes"), 256 * kMebibyte);
  EXPECT_EQ(client->Call("BatchSign", BulkyRequest()).code, grpc::OK);
  // All of 128 MiB, a half and a third, each with its overshoot, and the small callers' calls.
  EXPECT_LT(Metric("in_flight_bytes"), 352 * kMebibyte);
}

}  // namespace
}  // namespace stampede
