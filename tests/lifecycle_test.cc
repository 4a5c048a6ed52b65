// The server as an operator meets it: start, probes, metrics and shutdown.

#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <future>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "cpu/cpu_engine.h"
#include "rsa/test_keys.h"
#include "server/app/serve.h"
#include "tests/server_fixture.h"
#include "tests/slow_call.h"
#include "tests/unread_calls.h"

namespace stampede {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

constexpr char kNotServing[] = "\x08\x02";
constexpr char kQueueDepth[] = R"(queue_depth{engine="cpu"})";

// What a server that does not start has to say.
std::string Refusal(const ServerProcess::Options& options) {
  return std::string(ServerProcess::Start(options).status().message());
}

using LifecycleTest = ServerFixture;

TEST_F(LifecycleTest, BadKeyFileStopsTheStartAndIsNamed) {
  EXPECT_THAT(Refusal({.key_files = {{"good.pem", TestPem(JwtKey())}, {"torn.pem", "-----BEGIN"}}}),
              AllOf(HasSubstr("exit code 1"), HasSubstr("torn.pem"), Not(HasSubstr("Serving"))));
}

TEST_F(LifecycleTest, BadFlagIsNamed) {
  for (const auto& [flag, value] : {std::pair("--engine", "tpu"),
                                    {"--arithmetic", "abacus"},
                                    {"--listen", "50051"},
                                    {"--http-listen", "unix:http"},
                                    {"--max-batch-size", "0"},
                                    {"--max-batch-delay", "200"},
                                    {"--max-batch-delay", "inf"},
                                    {"--drain-delay", "-1s"},
                                    {"--max-connection-age", "99ms"},
                                    {"--max-connection-age", "25h"},
                                    {"--receive-window", "256"},
                                    {"--receive-window", "17MiB"},
                                    {"--receive-window", "wide"},
                                    {"--max-queue", "0"}}) {
    EXPECT_THAT(Refusal({.flags = {flag, value}}),
                AllOf(HasSubstr("exit code 2"), HasSubstr(flag)));
  }
  EXPECT_THAT(Refusal({.flags = {"--version"}}),
              AllOf(HasSubstr("exit code 0"), HasSubstr("stampede-server 0.1.0")));
}

TEST_F(LifecycleTest, ACpuArithmeticServes) {
  Start({"--arithmetic", "simd2"});
  EXPECT_THAT(HttpGet("/metrics"), HasSubstr(R"(engine_healthy{arithmetic="simd2",)"));
  for (const auto& [name, key] : {std::pair("jwt", &JwtKey()), {"wide", &WideKey()}}) {
    const v1::SignRequest request = SignRequestFor(name);
    EXPECT_TRUE(
        Verifies(*key, request, client->Get<v1::SignResponse>("Sign", request).signature()));
  }
}

TEST_F(LifecycleTest, AnArithmeticThatCannotRunListsThoseThatCan) {
  EXPECT_THAT(Refusal({.flags = {"--arithmetic", "abacus"}}),
              AllOf(HasSubstr("rns,"), HasSubstr("barrett-fft"), HasSubstr("simd2")));
  EXPECT_THAT(Refusal({.flags = {"--engine", "cpu", "--arithmetic", "warp"}}),
              AllOf(HasSubstr("exit code 1"),
                    HasSubstr("--arithmetic warp needs a GPU; --engine cpu can run openssl, ")));
}

TEST_F(LifecycleTest, SecondServerCannotShareAPort) {
  Start();
  EXPECT_THAT(Refusal({.flags = {"--listen", server->grpc_address()}}),
              HasSubstr("--listen: cannot listen"));
  EXPECT_THAT(Refusal({.flags = {"--http-listen", server->http_address()}}),
              HasSubstr("--http-listen: cannot listen"));
}

TEST_F(LifecycleTest, ProbesAnswerAndMetricsCountItemsButNotTheSelfTest) {
  Start();
  EXPECT_THAT(HttpGet("/healthz"), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(HttpGet("/readyz"), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(HttpGet("/other"), StartsWith("HTTP/1.1 404"));

  v1::BatchSignRequest batch = Repeated(SignRequestFor("jwt"), 5);
  batch.mutable_requests(0)->set_key("nope");
  client->Get<v1::BatchSignResponse>("BatchSign", batch);
  EXPECT_EQ(Metric(R"(operations_total{code="OK",engine="cpu",operation="sign"})"), 4);
  EXPECT_EQ(Metric(R"(operations_total{code="NOT_FOUND",engine="none",operation="sign"})"), 1);
  EXPECT_EQ(Metric(R"(requests_total{code="OK",method="BatchSign",protocol="grpc"})"), 1);
  EXPECT_EQ(Metric(R"(request_duration_seconds_count{method="BatchSign",protocol="grpc"})"), 1);
  EXPECT_EQ(Metric(R"(batch_size_sum{engine="cpu"})"), 4);
  EXPECT_EQ(Metric("fault_checks_failed_total"), 0);
  EXPECT_EQ(Metric("keys_loaded"), 3);
  EXPECT_EQ(Metric(R"(build_info{version="0.1.0"})"), 1);
  EXPECT_THAT(HttpGet("/metrics") + server->Log(), Not(HasSubstr("nope")));
}

TEST_F(LifecycleTest, CallsOfTwoClientsShareABatch) {
  Start({"--max-batch-size", "2", "--max-batch-delay", "1h"});
  std::future<Outcome> first = SignInBackground(*client, 1);
  EXPECT_EQ(RawClient(server->grpc_address()).Call("Sign", SignRequestFor("jwt")).code, grpc::OK);
  EXPECT_EQ(first.get().code, grpc::OK);
  EXPECT_EQ(Metric(R"(batches_total{engine="cpu",reason="full"})"), 1);
}

TEST_F(LifecycleTest, FullQueueRefusesAndShutdownFinishesWhatWasAccepted) {
  Start({"--max-queue", "2", "--max-batch-delay", "1h"});
  std::future<Outcome> first = SignInBackground(*client, 1);
  AwaitMetric(kQueueDepth, 1);
  std::future<Outcome> second = SignInBackground(*client, 1);
  AwaitMetric(kQueueDepth, 2);
  EXPECT_THAT(SignInBackground(*client, 1).get(),
              FailsWith(grpc::RESOURCE_EXHAUSTED, "QUEUE_FULL"));
  EXPECT_EQ(Metric(R"(refused_requests_total{reason="queue_full"})"), 1);

  EXPECT_EQ(server->Stop(SIGTERM), 0) << server->Log();
  for (const Outcome& outcome : {first.get(), second.get()}) {
    v1::BatchSignResponse response;
    ASSERT_TRUE(response.ParseFromString(outcome.reply) && response.results_size() == 1) << outcome;
    EXPECT_TRUE(Verifies(JwtKey(), SignRequestFor("jwt"), response.results(0).signature()));
  }
}

TEST_F(LifecycleTest, ExpiredCallIsDroppedBeforeItRuns) {
  Start({"--max-batch-size", "2", "--max-batch-delay", "1h"});
  client->Call("GetServerInfo", "");  // Connects.
  EXPECT_EQ(client->Call("Sign", SignRequestFor("jwt"), absl::Milliseconds(300)).code,
            grpc::DEADLINE_EXCEEDED);
  AwaitMetric(kQueueDepth, 1);
  EXPECT_EQ(client->Call("Sign", SignRequestFor("jwt")).code, grpc::OK);
  EXPECT_EQ(Metric(R"(batch_size_sum{engine="cpu"})"), 1);
  // The client's cancellation and the server's own clock race to be the reason.
  EXPECT_EQ(Metric(R"(dropped_items_total{reason="expired"})") +
                Metric(R"(dropped_items_total{reason="cancelled"})"),
            1);
  EXPECT_EQ(server->Stop(SIGINT), 0);
}

TEST_F(LifecycleTest, ServesButIsNotReadyDuringTheDrainDelay) {
  Start({"--drain-delay", "3s"});
  server->Signal(SIGTERM);
  ASSERT_TRUE(server->AwaitLog("Shutting down"));
  EXPECT_THAT(HttpGet("/readyz"), StartsWith("HTTP/1.1 503"));
  EXPECT_THAT(HttpGet("/healthz"), StartsWith("HTTP/1.1 200"));
  EXPECT_EQ(client->Call("/grpc.health.v1.Health/Check", "").reply, kNotServing);
  EXPECT_EQ(client->Call("Sign", SignRequestFor("jwt")).code, grpc::OK);
  EXPECT_EQ(server->AwaitExit(), 0);
}

TEST_F(LifecycleTest, OpenWatchAndSlowHttpClientDoNotHoldUpTheShutdown) {
  Start();
  const UnreadCalls watch(server->grpc_address(), "/grpc.health.v1.Health/Watch", "", 1);
  const Socket slow(server->http_address());
  const std::jthread trickle([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); absl::SleepFor(absl::Milliseconds(100))) slow.Send("G");
  });
  EXPECT_THAT(HttpGet("/readyz"), StartsWith("HTTP/1.1 200"));
  EXPECT_EQ(server->Stop(), 0);  // Held up, it would end by SIGALRM.
}

TEST_F(LifecycleTest, BatchThatNeverArrivesIsNotCountedAndDoesNotHoldUpTheShutdown) {
  Start();
  const SlowCall stalled(*client, "BatchSign");
  {
    const SlowCall cancelled_at_once(*client, "BatchSign");
  }
  EXPECT_EQ(client->Call("BatchSign", std::string(8 << 20, 'x')).code, grpc::RESOURCE_EXHAUSTED);
  EXPECT_EQ(client->Call("BatchSign", Repeated(SignRequestFor("jwt"), 2)).code, grpc::OK);
  EXPECT_EQ(Metric(R"(request_duration_seconds_count{method="BatchSign",protocol="grpc"})"), 1);
  EXPECT_EQ(server->Stop(), 0);
}

TEST_F(LifecycleTest, OldConnectionIsReplacedAndNoCallFails) {
  Start({"--max-connection-age", "100ms", "--max-batch-delay", "150ms"});
  const Socket raw(server->grpc_address());
  raw.Send(kHttp2Greeting);
  // Each of these outlives its connection's age.
  for (int i = 0; i < 5; ++i) EXPECT_EQ(client->Call("Sign", SignRequestFor("jwt")).code, grpc::OK);
  for (const absl::Time end = absl::Now() + absl::Seconds(1); absl::Now() < end;) {
    ASSERT_EQ(client->Call("GetServerInfo", "").code, grpc::OK);
  }
  server->Stop(SIGKILL);
  EXPECT_THAT(raw.ReadAll(), HasSubstr("max_age"));  // In the GOAWAY frame.
}

// Stands for a GPU, and stalls when told to.
class TroubledEngine final : public Engine {
 public:
  const EngineInfo& info() const override { return inner_.info(); }
  EngineCapacity capacity(SizeClass size_class) const override {
    return inner_.capacity(size_class);
  }
  absl::StatusOr<std::unique_ptr<ResidentKey>> Load(const PrivateKey& key) override {
    return inner_.Load(key);
  }
  absl::Status Run(std::span<Operation> batch) override {
    running = true;
    running.notify_all();
    stalled.wait(true);
    return inner_.Run(batch);
  }

  std::atomic<bool> stalled = false, running = false;

 private:
  CpuEngine inner_{1};
};

// The server inside this process, where its engine can be tampered with, on a Unix socket.
class EngineTroubleTest : public testing::Test {
 protected:
  void SetUp() override {
    std::vector<std::unique_ptr<Engine>> gpus;
    gpus.emplace_back(gpu);
    engines.emplace(std::make_unique<CpuEngine>(1), std::move(gpus));
    const std::filesystem::path keys = testing::TempDir() + "/keys";
    std::filesystem::create_directories(keys);
    std::ofstream(keys / "jwt.pem") << TestPem(JwtKey());
    // A socket's path is limited to 107 bytes, which a test's own folder can exceed.
    const std::filesystem::path socket = absl::StrCat("/tmp/stampede-test-", getpid());
    served = std::async(std::launch::async, [=, this] {
      return Serve(
          {{.key_folders = {keys}}, {.address = {.unix_path = socket}}, {.host = "127.0.0.1"}, {}},
          *engines);
    });
    do {
      ASSERT_EQ(served.wait_for(std::chrono::milliseconds(5)), std::future_status::timeout);
      client.emplace("unix:" + socket.string());
    } while (client->Call("GetServerInfo", "").code != grpc::OK);
  }
  void TearDown() override { alarm(0); }

  Outcome Sign() { return client->Call("Sign", SignRequestFor("jwt")); }

  TroubledEngine* const gpu = new TroubledEngine;
  std::optional<EngineSet> engines;
  std::future<absl::Status> served;
  std::optional<RawClient> client;
};

TEST_F(EngineTroubleTest, DrainingServerIsNotServingAndRefusesNewCalls) {
  gpu->running = false;
  gpu->stalled = true;
  std::future<Outcome> accepted = std::async(std::launch::async, [this] { return Sign(); });
  gpu->running.wait(false);
  raise(SIGTERM);

  Outcome refused;
  for (int i = 0; i < 500 && refused.code != grpc::UNAVAILABLE; ++i) {
    refused = client->Call("Sign", SignRequestFor("jwt"), absl::Milliseconds(20));
  }
  EXPECT_THAT(refused, FailsWith(grpc::UNAVAILABLE, "DRAINING"));
  EXPECT_EQ(client->Call("/grpc.health.v1.Health/Check", "").reply, kNotServing);
  gpu->stalled = false;
  gpu->stalled.notify_all();
  EXPECT_EQ(accepted.get().code, grpc::OK);
  EXPECT_TRUE(served.get().ok());
}

// A container's first process gets only the signals that it catches.
TEST_F(LifecycleTest, CatchesTheSignalOfItsShutdownDeadline) {
  Start();
  std::ifstream status(absl::StrCat("/proc/", server->pid(), "/status"));
  for (std::string word; status >> word && word != "SigCgt:";) {
  }
  uint64_t caught = 0;
  status >> std::hex >> caught;
  EXPECT_EQ(caught >> (SIGALRM - 1) & 1, 1);
  EXPECT_EQ(server->Stop(SIGALRM), 128 + SIGALRM);
}

}  // namespace
}  // namespace stampede
