// Callers who send too much, too large or too slowly are refused, and the rest are served.

#include <dlfcn.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <deque>
#include <future>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "rsa/test_keys.h"
#include "stampede/v1/signer.grpc.pb.h"
#include "tests/server_fixture.h"
#include "tests/slow_call.h"
#include "tests/unread_calls.h"

namespace stampede {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr char kQueueDepth[] = R"(queue_depth{engine="cpu"})";
constexpr char kRefused[] = R"(refused_items_total{reason="queue_full"})";
constexpr char kUnread[] = "requests_refused_unread_total";
constexpr int kMebibyte = 1 << 20;

// A batch of `count` empty items.
std::string EmptyItems(int count) {
  std::string batch;
  for (int i = 0; i < count; ++i) batch.append("\x0a\x00", 2);
  return batch;
}

class OverloadTest : public ServerFixture {
 protected:
  void ExpectServing() {
    EXPECT_EQ(RawClient(server->grpc_address()).Call("Sign", SignRequestFor("jwt")).code, grpc::OK);
    EXPECT_THAT(HttpGet("/healthz"), StartsWith("HTTP/1.1 200"));
    EXPECT_THAT(HttpGet("/metrics"), HasSubstr("stampede_keys_loaded 3"));
  }

  void ExpectGrowthBelow(int mebibytes, int before) {
    // A sanitizer keeps freed memory aside.
    const bool sanitized = dlsym(RTLD_DEFAULT, "__asan_init") != nullptr;
    if (sanitized) GTEST_SKIP() << "memory is not measured under ASan";
    EXPECT_LT(PeakMebibytes() - before, mebibytes);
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

TEST_F(OverloadTest, FullQueueRefusesWithoutLookingAtTheItemsAndMemoryStaysFlat) {
  Start({"--max-queue", "2", "--max-batch-size", "4", "--max-batch-delay", "1h"});
  std::future<Outcome> accepted = SignInBackground(*client, 2);
  AwaitMetric(kQueueDepth, 2);
  const int before = PeakMebibytes();
  const std::string batch = Repeated(SignRequestFor("jwt"), 4096).SerializeAsString();
  EXPECT_EQ(client->Call("BatchSign", batch).reason, "QUEUE_FULL");
  // Decoded, these would each fail alone.
  EXPECT_THAT(client->Call("BatchSign", EmptyItems(3)),
              FailsWith(grpc::RESOURCE_EXHAUSTED, "QUEUE_FULL"));
  EXPECT_EQ(client->Call("BatchSign", EmptyItems(4097)).reason, "BATCH_TOO_LARGE");
  EXPECT_EQ(Metric(kUnread), 0);
  for (int i = 1; i < 500; ++i) {
    ASSERT_THAT(client->Call("BatchSign", batch),
                FailsWith(grpc::RESOURCE_EXHAUSTED, "QUEUE_FULL"));
  }
  EXPECT_EQ(Metric(kRefused), 500 * 4096 + 3);
  EXPECT_THAT(HttpGet("/readyz"), StartsWith("HTTP/1.1 200"));
  ExpectGrowthBelow(32, before);
  EXPECT_EQ(server->Stop(), 0);
  EXPECT_EQ(accepted.get().code, grpc::OK);
}

// `client` has filled the queue with half a batch, and flooded it until it was refused unread.
class FloodTest : public OverloadTest {
 protected:
  static constexpr int kItems = 64;

  void SetUp() override {
    Start({"--max-queue", "2", "--max-batch-size", "4", "--max-batch-delay", "1h"});
    queued = SignInBackground(*client, 2);
    AwaitMetric(kQueueDepth, 2);
    Flood();
  }

  void Flood() {
    const auto refused = FailsWith(grpc::RESOURCE_EXHAUSTED, "QUEUE_FULL");
    const double unread = Metric(kUnread);
    while (calls < 500 && Metric(kUnread) == unread) {
      // Their headers go first, so that all are read and the flood lasts.
      std::deque<SlowCall> round;
      for (int i = 0; i < 16; ++i) round.emplace_back(*client, "BatchSign");
      for (SlowCall& call : round) call.Send(batch);
      for (SlowCall& call : round) EXPECT_THAT(call.Await(), refused);
      EXPECT_THAT(client->Call("BatchSign", batch), refused);
      calls += 17;
    }
    EXPECT_GT(Metric(kUnread), unread);
  }

  const std::string batch =
      Repeated(SignRequestFor("jwt", std::string(60'000, 'x')), kItems).SerializeAsString();
  std::future<Outcome> queued;
  int calls = 0;
};

TEST_F(FloodTest, IsCountedAndSparesOthersAndEnds) {
  const double unread = Metric(kUnread);
  for (; calls < 500 && Metric(kUnread) < unread + 3; ++calls) {
    ASSERT_THAT(client->Call("BatchSign", batch),
                FailsWith(grpc::RESOURCE_EXHAUSTED, "QUEUE_FULL"));
  }
  EXPECT_EQ(Metric(kUnread), unread + 3);
  EXPECT_EQ(Metric(kRefused), calls * kItems);
  EXPECT_EQ(Metric(R"(operations_total{code="RESOURCE_EXHAUSTED",engine="none",operation="sign"})"),
            calls * kItems);
  EXPECT_EQ(Metric(R"(requests_total{code="RESOURCE_EXHAUSTED",method="BatchSign"})"), calls);

  const RawClient other(server->grpc_address());
  std::future<Outcome> others = SignInBackground(other, 1);
  AwaitMetric(kQueueDepth, 3);
  // Only a request that was read can get this answer.
  EXPECT_TRUE(Eventually([&] { return client->Call("BatchSign", "").reason == "EMPTY_BATCH"; }));
  EXPECT_EQ(server->Stop(), 0);
  EXPECT_EQ(queued.get().code, grpc::OK);
  EXPECT_EQ(others.get().code, grpc::OK);
}

TEST_F(FloodTest, ItsCallerIsAdmittedToAnEmptyQueue) {
  const RawClient second(server->grpc_address()), third(server->grpc_address());
  std::future<Outcome> seconds = SignInBackground(second, 1);
  EXPECT_EQ(SignInBackground(third, 1).get().code, grpc::OK);
  EXPECT_EQ(SignInBackground(*client, kItems).get().code, grpc::OK);
  EXPECT_EQ(seconds.get().code, grpc::OK);
  EXPECT_EQ(queued.get().code, grpc::OK);
}

// An emulated GPU has less than a batch, which waits for its delay. The flood has yet to come.
class GpuFloodTest : public FloodTest {
 protected:
  void SetUp() override {
    // The server inherits one core, so that two items are too many to trickle.
    cpu_set_t all, one = {};
    ASSERT_EQ(sched_getaffinity(0, sizeof(all), &all), 0);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    StartWith(
        {.key_files = {{"jwt.pem", TestPem(JwtKey())}},
         .flags = {"--engine=auto", "--max-queue=2", "--max-batch-delay=1h", "{dir}/no-fault"},
         .binary = "tests/faults/faulty-server"});
    ASSERT_EQ(sched_setaffinity(0, sizeof(all), &all), 0);
    queued = SignInBackground(*client, 2);
    AwaitMetric(R"(queue_depth{engine="gpu"})", 2);
  }
};

TEST_F(GpuFloodTest, SendsOtherCallersSinglesToTheCpu) {
  const auto is_answered = [&] {
    const RawClient other(server->grpc_address());
    return other.Call("Sign", SignRequestFor("jwt"), absl::Milliseconds(500)).code == grpc::OK;
  };
  EXPECT_FALSE(is_answered());
  EXPECT_TRUE(Eventually([&] {
    Flood();
    return is_answered();
  }));
  EXPECT_GE(Metric(R"(operations_total{code="OK",engine="cpu",operation="sign"})"), 1);
  EXPECT_EQ(Metric(R"(operations_total{code="OK",engine="gpu",operation="sign"})"), 0);
  server->Stop(SIGKILL);
}

// As on a host that is short of cores, batches wait to be read while the queue is empty.
TEST_F(OverloadTest, PileUpPastTwiceTheQueueRefusesOnlyItsCallersFurtherBatches) {
  constexpr int kItems = 2, kMostWaiting = 24;
  Start({"--max-queue", absl::StrCat(kMostWaiting * kItems / 2)});
  const std::string batch = Repeated(SignRequestFor("jwt"), kItems).SerializeAsString();
  std::deque<SlowCall> waiting;
  const auto finish = [&](size_t calls) {
    for (; calls > 0; --calls, waiting.pop_front()) {
      waiting.front().Send(batch);
      EXPECT_EQ(waiting.front().Await().code, grpc::OK);
    }
  };
  const auto refused = [&] { return client->Call("BatchSign", batch).reason == "QUEUE_FULL"; };

  // Again if the server stalled, so that it forgot a call or still counted a finished one.
  ASSERT_TRUE(Eventually([&] {
    waiting.clear();
    client = std::make_unique<RawClient>(server->grpc_address());
    for (int i = 0; i < 2 * kMostWaiting; ++i) waiting.emplace_back(*client, "BatchSign");
    finish(kMostWaiting);
    if (!refused()) return false;
    finish(1);
    if (refused()) return false;
    waiting.emplace_back(*client, "BatchSign");
    return client->Call("Sign", SignRequestFor("jwt")).code == grpc::OK &&
           RawClient(server->grpc_address()).Call("BatchSign", batch).code == grpc::OK && refused();
  }));
  EXPECT_GE(Metric(kUnread), 2);
  EXPECT_EQ(Metric(kRefused), Metric(kUnread) * kItems);
  finish(waiting.size());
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

TEST_F(OverloadTest, CallerWhoNeverReadsHoldsAtMostHalfTheBytes) {
  Start();
  const int before = PeakMebibytes();
  {
    // With an unknown field of 1 MiB. The reply has an error for each item.
    const std::string request = EmptyItems(4096) + "\x7a\x80\x80\x40" + std::string(kMebibyte, 'x');
    UnreadCalls calls(server->grpc_address(), "/stampede.v1.SignerService/BatchSign", request, 0);
    // In rounds, since gRPC holds up to 1 GiB of the requests that a busy server has yet to see.
    // Near the bound they go singly, as calls on two threads can both pass it.
    for (int sent = 0; sent < 1200;) {
      const int round = sent >= 80 && sent < 120 ? 1 : 40;
      calls.SendMore(round);
      sent += round;
      AwaitMetric(R"(request_duration_seconds_count{method="BatchSign"})", sent);
    }
    EXPECT_GT(Metric(kRefused), 1000 * 4096);
    EXPECT_NEAR(Metric("in_flight_bytes"), 128 * kMebibyte, 16 * kMebibyte);
    // Refusals began, undecoded, when the largest reply no longer fitted.
    EXPECT_LT(Metric("in_flight_bytes"), 127 * kMebibyte);
    EXPECT_EQ(client->Call("BatchSign", request).code, grpc::OK);
    ExpectServing();
  }
  AwaitMetric("in_flight_bytes", 0);
  ExpectGrowthBelow(448, before);
}

TEST_F(OverloadTest, ManyCallersWhoNeverReadShutNobodyOut) {
  Start();
  const std::string request = EmptyItems(4096) + "\x7a\x80\x80\x40" + std::string(kMebibyte, 'x');
  std::deque<UnreadCalls> callers;
  for (int i = 0; i < 16; ++i) {
    callers.emplace_back(server->grpc_address(), "/stampede.v1.SignerService/BatchSign", request,
                         std::max(3, 128 >> i));
  }
  EXPECT_TRUE(Eventually([&] { return Metric("in_flight_bytes") > 256 * kMebibyte; }));
  // A new connection each time, since one may share its account with one of those callers.
  EXPECT_TRUE(Eventually([&] {
    return RawClient(server->grpc_address()).Call("BatchSign", request).code == grpc::OK;
  }));
  EXPECT_LT(Metric("in_flight_bytes"), 288 * kMebibyte);
}

TEST_F(OverloadTest, ReceiveWindowIs64KibibytesUnlessTheFlagWidensIt) {
  using std::string_literals::operator""s;
  const auto first_frames = [&] {
    const Socket connection(server->grpc_address());
    connection.Send(kHttp2Greeting);
    connection.Send("\0\0\1\6\0\0\0\0\0x"s);  // A PING of a wrong length ends the connection.
    return connection.ReadAll();
  };
  const std::string initial_window_size = "\0\4"s;
  Start();
  EXPECT_THAT(first_frames(), HasSubstr(initial_window_size + "\0\1\0\0"s));
  Start({"--receive-window", "1MiB"});
  EXPECT_THAT(first_frames(), HasSubstr(initial_window_size + "\0\x10\0\0"s));
}

TEST_F(OverloadTest, FiveThousandIdleConnectionsHurtNobody) {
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

TEST_F(OverloadTest, SlowAndGarbageHttpClientsDoNotBlockProbes) {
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

TEST_F(OverloadTest, HugeHttpRequestsAreNotKept) {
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

TEST_F(OverloadTest, InputFarPastTheLimitsIsRefusedInLittleMemory) {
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

TEST_F(OverloadTest, CompressedRequestIsRefusedWithoutBeingInflated) {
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
