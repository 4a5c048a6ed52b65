// The C++ client against real servers.
#include <grpcpp/grpcpp.h>

#include <atomic>
#include <functional>
#include <future>
#include <latch>
#include <mutex>
#include <set>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/library/client.h"
#include "client/library/signer.h"
#include "rsa/test_keys.h"
#include "stampede/v1/signer.grpc.pb.h"
#include "tests/access/secure_server.h"
#include "tests/server_fixture.h"

namespace stampede {
namespace {

using absl::StatusCode;

constexpr char kCalls[] = R"(requests_total{code="OK",method="BatchSign",protocol="grpc"})";
constexpr char kQueueDepth[] = R"(queue_depth{engine="cpu"})";
// With these, the server holds what it gets.
const std::vector<std::string> kHold = {"--max-batch-size", "4", "--max-batch-delay", "1h"};

std::unique_ptr<Client> Connect(const std::string& target, ClientOptions options = {}) {
  options.connection.server = target;
  return Client::Create(options).value();
}

std::future<Result> StartSigning(Client& client, const v1::SignRequest& request,
                                 const CallOptions& options = {}) {
  std::promise<Result> promise;
  std::future<Result> future = promise.get_future();
  client.Sign(
      request,
      [promise = std::move(promise)](Result result) mutable {
        promise.set_value(std::move(result));
      },
      options);
  return future;
}

bool IsSignedBy(const PrivateKey& key, const v1::SignRequest& request, const Result& result) {
  EXPECT_TRUE(result.ok()) << result.status();
  return result.ok() && Verifies(key, request, result->bytes);
}

using LibraryTest = ServerFixture;

TEST_F(LibraryTest, SingleCallsMergeAndEachKeepsItsOwnResult) {
  Start();
  const auto library = Connect(server->grpc_address());
  std::vector<v1::SignRequest> requests(1000);
  for (int i = 0; i < 1000; ++i) requests[i] = SignRequestFor("jwt", absl::StrCat(i));
  requests[10].set_key("missing");
  requests[20].set_message(std::string(5 << 20, 'x'));
  requests[30].set_key("wrap");
  std::vector<std::future<Result>> results(1000);
  for (int i = 0; i < 1000; ++i) results[i] = StartSigning(*library, requests[i]);

  EXPECT_EQ(ErrorReason(results[10].get().status()), "KEY_NOT_FOUND");
  EXPECT_EQ(ErrorReason(results[20].get().status()), "MESSAGE_TOO_LONG");
  EXPECT_EQ(results[30].get().status().code(), StatusCode::kFailedPrecondition);
  for (int i = 0; i < 1000; ++i) {
    if (!results[i].valid()) continue;
    ASSERT_TRUE(IsSignedBy(JwtKey(), requests[i], results[i].get())) << i;
  }
  EXPECT_THAT(Metric(kCalls), testing::AllOf(testing::Gt(0), testing::Lt(250)));
}

TEST_F(LibraryTest, ManyAreSplitToFitTheLimitsAndWaitForRoom) {
  Start();
  std::vector<v1::SignRequest> requests(5000);
  for (int i = 0; i < 5000; ++i) {
    requests[i] = SignRequestFor("jwt", absl::StrCat(i, std::string(i < 100 ? 65'000 : 0, 'x')));
  }
  for (const int max_queued : {100'000, 500}) {
    const std::vector<Result> results =
        Connect(server->grpc_address(), {.lanes = 1, .max_queued = max_queued})
            ->SignMany(requests, {.timeout = absl::Minutes(4)});
    for (int i = 0; i < 5000; ++i) ASSERT_TRUE(IsSignedBy(JwtKey(), requests[i], results[i])) << i;
  }
}

TEST_F(LibraryTest, ManyGetIntoAQueueThatOthersKeepFromEmptying) {
  Start({"--max-queue", "150"});
  const std::vector requests(400, SignRequestFor("jwt"));
  std::vector<std::jthread> others(4);
  for (std::jthread& other : others) {
    other = std::jthread([&](const std::stop_token& stop) {
      const auto library = Connect(server->grpc_address(), {.lanes = 1});
      while (!stop.stop_requested()) library->SignMany(std::span(requests).first(20));
    });
  }
  ASSERT_TRUE(Eventually([&] { return Metric(kCalls) > 8; }));
  const auto library = Connect(server->grpc_address(), {.lanes = 1});
  for (const Result& result : library->SignMany(requests, {.timeout = absl::Minutes(2)})) {
    ASSERT_TRUE(IsSignedBy(JwtKey(), requests[0], result));
  }
}

// Refuses its second and third calls.
struct RefusingService : v1::SignerService::Service {
  grpc::Status BatchSign(grpc::ServerContext* /*context*/, const v1::BatchSignRequest* request,
                         v1::BatchSignResponse* response) override {
    const std::scoped_lock lock(mutex);
    sizes.push_back(request->requests_size());
    times.push_back(absl::Now());
    if (sizes.size() == 2 || sizes.size() == 3) return {grpc::RESOURCE_EXHAUSTED, "full"};
    for (int i = 0; i < request->requests_size(); ++i) response->add_results();
    return grpc::Status::OK;
  }

  std::mutex mutex;
  std::vector<int> sizes;
  std::vector<absl::Time> times;
};

TEST(LibraryRetryTest, ARefusedCallIsResentWholeAfterABackoff) {
  RefusingService service;
  int port = 0;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                          .RegisterService(&service)
                          .BuildAndStart();
  std::vector<std::future<Result>> results(200);
  std::latch submitted(1);
  const auto library = Connect(absl::StrCat("127.0.0.1:", port), {.lanes = 1});
  // A callback holds up the lane, so what it submits leaves in one call.
  library->Sign(SignRequestFor("jwt"), [&](const Result&) {
    for (auto& result : results) result = StartSigning(*library, SignRequestFor("jwt"));
    submitted.count_down();
  });
  submitted.wait();
  for (auto& result : results) EXPECT_TRUE(result.get().ok());

  const std::scoped_lock lock(service.mutex);
  ASSERT_THAT(service.sizes, testing::ElementsAre(1, 200, 200, 200));
  EXPECT_GE(service.times[3] - service.times[1], absl::Milliseconds(15));
}

TEST_F(LibraryTest, DeadlineAndCancellationEndOneCallerAlone) {
  Start(kHold);
  const auto library = Connect(server->grpc_address(), {.lanes = 1});
  const v1::SignRequest request = SignRequestFor("jwt");
  std::stop_source cancel;
  auto patient = StartSigning(*library, request);
  auto cancelled = StartSigning(*library, request, {.stop = cancel.get_token()});
  AwaitMetric(kQueueDepth, 2);
  EXPECT_EQ(library->Sign(request, {.timeout = absl::Milliseconds(100)}).status().code(),
            StatusCode::kDeadlineExceeded);
  cancel.request_stop();
  EXPECT_EQ(cancelled.get().status().code(), StatusCode::kCancelled);
  EXPECT_EQ(server->Stop(), 0);  // This runs what it holds.
  EXPECT_TRUE(IsSignedBy(JwtKey(), request, patient.get()));
}

TEST_F(LibraryTest, QueueIsBoundedAndDestructionAnswersWhatItHolds) {
  Start(kHold);
  auto library = Connect(server->grpc_address(), {.lanes = 1, .max_queued = 2});
  auto first = StartSigning(*library, SignRequestFor("jwt"));
  auto second = StartSigning(*library, SignRequestFor("jwt"));
  EXPECT_EQ(ErrorReason(library->Sign(SignRequestFor("jwt")).status()), "CLIENT_QUEUE_FULL");
  library.reset();
  EXPECT_EQ(first.get().status().code(), StatusCode::kCancelled);
  EXPECT_EQ(second.get().status().code(), StatusCode::kCancelled);
}

TEST_F(LibraryTest, ChainsOfCallbacksKeepTheirResultsUntilDestructionEndsThem) {
  Start();
  auto library = Connect(server->grpc_address());
  Client& chained = *library;
  constexpr int kChains = 20;
  std::atomic<int> signed_so_far = 0, ended = 0;
  const std::function<void(int)> sign = [&](int number) {
    const v1::SignRequest request = SignRequestFor("jwt", absl::StrCat(number));
    chained.Sign(request, [&, request, number](const Result& result) {
      if (!result.ok()) {
        ++ended;
        return;
      }
      EXPECT_TRUE(IsSignedBy(JwtKey(), request, result));
      ++signed_so_far;
      sign(number + kChains);
    });
  };
  for (int chain = 0; chain < kChains; ++chain) sign(chain);
  EXPECT_TRUE(Eventually([&] { return signed_so_far > 300; }));
  EXPECT_EQ(ended, 0);
  library.reset();
  EXPECT_EQ(ended, kChains);
}

TEST_F(LibraryTest, BlockingInACallbackFailsRatherThanHangs) {
  Start();
  const auto library = Connect(server->grpc_address());
  std::promise<Result> inner;
  library->Sign(SignRequestFor("jwt"),
                [&](const Result&) { inner.set_value(library->Sign(SignRequestFor("jwt"))); });
  EXPECT_EQ(inner.get_future().get().status().code(), StatusCode::kFailedPrecondition);
}

TEST_F(LibraryTest, SignerKeepsItsKidAndPinFollowsThePrimary) {
  StartWith({.key_files = {{"jwt.pem", TestPem(OldJwtKey())}}});
  const auto library = Connect(server->grpc_address(), {.key_lifetime = std::chrono::hours(1)});
  const v1::SignRequest request = SignRequestFor("ignored");
  const Signer old = Signer::Pin(*library, "jwt").value();
  EXPECT_TRUE(IsSignedBy(OldJwtKey(), request, old.Sign(request)));

  server->Write("keys/jwt.pem", TestPem(JwtKey()));
  ASSERT_TRUE(Eventually([&] {
    return library->connection().GetKey("jwt").value().versions(0).kid() != old.version().kid();
  }));
  EXPECT_EQ(Signer::Pin(*library, "jwt").value().version().kid(), old.version().kid());  // Cached.
  EXPECT_EQ(ErrorReason(old.Sign(request).status()), "KID_MISMATCH");
  const Signer renewed = Signer::Pin(*library, "jwt").value();
  EXPECT_NE(renewed.version().kid(), old.version().kid());
  std::promise<Result> result;
  renewed.Sign(request, [&](Result answer) { result.set_value(std::move(answer)); });
  EXPECT_TRUE(IsSignedBy(JwtKey(), request, result.get_future().get()));
}

TEST_F(LibraryTest, AnExpiredKeyIsFetchedAgainAndOutlastsTheServer) {
  Start();
  const auto library = Connect(server->grpc_address(), {.key_lifetime = {}});
  EXPECT_EQ(Signer::Pin(*library, "jwt").value().version().version(), 2);
  server->Write("keys/jwt.yaml", "primary: 1\ndisabled: [3]\n");
  EXPECT_TRUE(
      Eventually([&] { return Signer::Pin(*library, "jwt").value().version().version() == 1; }));
  server->Stop();
  EXPECT_TRUE(Signer::Pin(*library, "jwt").ok());
  EXPECT_EQ(library->keys().Get("wrap", 0, {.timeout = absl::Seconds(1)}).status().code(),
            StatusCode::kUnavailable);
}

TEST_F(LibraryTest, ALookupWaitsForAServerThatIsStarting) {
  Start();
  const std::string socket = "unix:" + (server->folder() / "later").string();
  const auto library = Connect(socket);
  auto lookup = std::async(std::launch::async, [&] { return Signer::Pin(*library, "jwt").ok(); });
  ASSERT_EQ(lookup.wait_for(std::chrono::seconds(1)), std::future_status::timeout);
  const auto later = ServerProcess::Start(
      {.key_files = {{"jwt.pem", TestPem(JwtKey())}}, .flags = {"--listen=" + socket}});
  EXPECT_TRUE(lookup.get());
}

class ReplicasTest : public ServerFixture, public testing::WithParamInterface<int> {
 protected:
  // The other replica has only version 1 of "jwt".
  explicit ReplicasTest(std::string_view list_prefix = "") {
    Start();
    other_ = ServerProcess::Start({.key_files = {{"jwt.pem", TestPem(OldJwtKey())}}}).value();
    library_ =
        Connect(absl::StrCat(list_prefix, other_->grpc_address(), ",", server->grpc_address()));
  }

  std::unique_ptr<ServerProcess> other_;
  std::unique_ptr<Client> library_;
};
INSTANTIATE_TEST_SUITE_P(Signals, ReplicasTest, testing::Values(SIGTERM, SIGKILL));

TEST_P(ReplicasTest, StoppingOneUnderLoadFailsNoCall) {
  const Signer signer = Signer::Pin(*library_, "jwt", 1).value();
  const v1::SignRequest request = SignRequestFor("jwt");
  std::atomic<int> count = 0;
  std::vector<std::jthread> callers(16);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++count) {
        ASSERT_TRUE(IsSignedBy(OldJwtKey(), request, signer.Sign(request)));
      }
    });
  }
  ASSERT_TRUE(Eventually([&] { return Metric(kCalls) > 20; }));
  server->Stop(GetParam());
  const int at_the_stop = count;
  EXPECT_TRUE(Eventually([&] { return count > at_the_stop + 200; }));
}

TEST_F(ReplicasTest, OneThatFreezesFailsNoCall) {
  const v1::SignRequest request = SignRequestFor("jwt");
  ASSERT_TRUE(Eventually([&] { return library_->Sign(request).ok() && Metric(kCalls) > 8; }));
  server->Signal(SIGSTOP);
  std::vector<std::future<Result>> results(16);
  for (auto& result : results) {
    result = StartSigning(*library_, request, {.timeout = absl::Seconds(50)});
    absl::SleepFor(absl::Milliseconds(10));  // So that they leave in several calls.
  }
  for (auto& result : results) EXPECT_TRUE(IsSignedBy(OldJwtKey(), request, result.get()));
}

TEST_F(ReplicasTest, AVersionThatOneLacksIsTriedOnTheOther) {
  const Signer signer = Signer::Pin(*library_, "jwt", 2).value();
  const v1::SignRequest request = SignRequestFor("jwt");
  for (int i = 0; i < 20; ++i) ASSERT_TRUE(IsSignedBy(JwtKey(), request, signer.Sign(request)));
  std::set<uint32_t> primaries;
  EXPECT_TRUE(Eventually([&] {
    primaries.insert(library_->Sign(request).value().key_version);
    return primaries.size() == 2;
  }));
  EXPECT_EQ(Signer::Pin(*library_, "jwt", 9).status().code(), StatusCode::kNotFound);
}

struct GrpcListTest : ReplicasTest {
  GrpcListTest() : ReplicasTest("ipv4:") {}
};

TEST_F(GrpcListTest, CallsReachBothReplicas) {
  std::set<uint32_t> primaries;
  EXPECT_TRUE(Eventually([&] {
    primaries.insert(library_->Sign(SignRequestFor("jwt")).value().key_version);
    return primaries.size() == 2;
  }));
}

using SecureLibraryTest = SecureServerTest;

TEST_F(SecureLibraryTest, DecryptsAndBlindSignsWithACertificateOrAToken) {
  StartWith(SecureOptions());
  const TestCertificate member = client_ca_.IssueClient(kMember);
  const auto file = [&](const char* name, const std::string& content) {
    server->Write(name, content);
    return (server->folder() / name).string();
  };
  const ConnectionOptions nobody = {.tls_ca = file("server-ca.crt", server_ca_.certificate())};
  ConnectionOptions certified = nobody, bearer = nobody;
  certified.tls_cert = file("member.crt", member.certificate);
  certified.tls_key = file("member.key", member.key);
  bearer.token_file = file("token", kMemberToken);

  const auto blind_key = TestKey(1024, 1024, 65537, 3);
  const Bytes blinded = TestInput(blind_key->public_key(), 0);
  const Bytes expected = ReferencePrivateOperation(*blind_key, blinded);
  v1::BlindSignRequest blind;
  blind.set_key("blind");
  blind.set_blinded_message(AsText(blinded));
  const v1::DecryptRequest decrypt = DecryptRequestFor("secret");
  for (const ConnectionOptions& connection : {certified, bearer}) {
    const auto library = Connect(server->grpc_address(), {.connection = connection});
    EXPECT_EQ(library->Decrypt(decrypt).value().bytes, "secret");
    EXPECT_EQ(library->DecryptMany({&decrypt, 1})[0].value().bytes, "secret");
    EXPECT_EQ(library->BlindSign(blind).value().bytes, AsText(expected));
    EXPECT_EQ(library->BlindSignMany({&blind, 1})[0].value().bytes, AsText(expected));
    EXPECT_EQ(ErrorReason(library->Sign(SignRequestFor("other")).status()), "PERMISSION_DENIED");
  }
  EXPECT_EQ(
      Connect(server->grpc_address(), {.connection = nobody})->Decrypt(decrypt).status().code(),
      StatusCode::kUnauthenticated);
}

TEST_F(SecureLibraryTest, AListTakesNamesAndPassesOverAnUntrustedReplica) {
  ServerProcess::Options options = SecureOptions();
  StartWith(options);
  const TestCertificate forged = TestAuthority().IssueServer();
  options.files["tls.crt"] = forged.certificate;
  options.files["tls.key"] = forged.key;
  const auto untrusted = ServerProcess::Start(options).value();
  server->Write("roots.crt", server_ca_.certificate());
  server->Write("token", kMemberToken);
  const std::string port = server->grpc_address().substr(server->grpc_address().rfind(':'));
  const auto library = Connect(absl::StrCat(untrusted->grpc_address(), ",localhost", port),
                               {.connection = {.tls_ca = server->folder() / "roots.crt",
                                               .token_file = server->folder() / "token"}});
  for (int i = 0; i < 20; ++i) {
    EXPECT_EQ(library->Sign(SignRequestFor("jwt")).status(), absl::OkStatus());
    EXPECT_EQ(library->connection().GetKey("jwt").status(), absl::OkStatus());
  }
}

TEST_F(SecureLibraryTest, AnUntrustedCertificateIsNamedWithoutWaitingForTheDeadline) {
  StartWith(SecureOptions());
  const TestCertificate forged = TestAuthority().IssueClient(kMember);
  server->Write("server-ca.crt", server_ca_.certificate());
  server->Write("forged.pem", forged.certificate + forged.key);
  const std::string forged_file = server->folder() / "forged.pem";
  for (const auto& [connection, cause] : std::vector<std::pair<ConnectionOptions, std::string>>{
           {{.tls_ca = server->folder() / "ca.crt"}, "is not from --tls-ca"},
           {{.tls_ca = server->folder() / "server-ca.crt",
             .tls_cert = forged_file,
             .tls_key = forged_file},
            "may not trust --tls-cert"},
           {{}, "answers a TLS handshake"}}) {
    const auto library = Connect(server->grpc_address(), {.connection = connection});
    auto result = StartSigning(*library, SignRequestFor("jwt"), {.timeout = absl::Hours(1)});
    ASSERT_EQ(result.wait_for(std::chrono::seconds(30)), std::future_status::ready) << cause;
    const absl::Status error = result.get().status();
    EXPECT_EQ(ErrorReason(error), "HANDSHAKE_FAILED");
    EXPECT_THAT(error.message(), testing::HasSubstr(cause));
  }
}

}  // namespace
}  // namespace stampede
