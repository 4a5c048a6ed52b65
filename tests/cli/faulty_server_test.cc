// The command against a server that does what the real one should not, or that is not there.

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <grpcpp/grpcpp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <functional>
#include <nlohmann/json.hpp>
#include <thread>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "rsa/public_key_encoding.h"
#include "rsa/test_keys.h"
#include "stampede/v1/signer.grpc.pb.h"
#include "tests/cli/shell.h"

namespace stampede {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

// Holds a loopback port that refuses connections.
class ClosedPort {
 public:
  ClosedPort() : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
    sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    PCHECK(bind(socket_, reinterpret_cast<sockaddr*>(&address), size) == 0);
    PCHECK(getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &size) == 0);
    address_ = absl::StrCat("127.0.0.1:", ntohs(address.sin_port));
  }
  ~ClosedPort() { close(socket_); }

  const std::string& address() const { return address_; }

 private:
  int socket_;
  std::string address_;
};

// Lists a signing key and a decryption key, one a page, and answers as the test says.
class FakeService final : public v1::SignerService::Service {
 public:
  using Context = grpc::ServerContext;

  grpc::Status GetServerInfo(Context* /*context*/, const v1::GetServerInfoRequest* /*request*/,
                             v1::GetServerInfoResponse* /*response*/) override {
    return grpc::Status::OK;
  }

  grpc::Status ListKeys(Context* /*context*/, const v1::ListKeysRequest* request,
                        v1::ListKeysResponse* response) override {
    const bool first = request->page_token().empty();
    if (first) response->set_next_page_token("next");
    v1::Key& key = *response->add_keys();
    key.set_name(first ? "jwt" : "wrap");
    key.set_purpose(first ? v1::PURPOSE_SIGN : v1::PURPOSE_DECRYPT);
    key.add_paddings(first ? v1::PADDING_PKCS1_V15 : v1::PADDING_OAEP);
    key.add_hashes(v1::HASH_SHA256);
    key.set_primary_version(1);
    key.add_versions()->set_version(1);
    key.mutable_versions(0)->set_public_key(
        AsText(ToSubjectPublicKeyInfo(TestKey(1024, 1024)->public_key())));
    return grpc::Status::OK;
  }

  grpc::Status Sign(Context* context, const v1::SignRequest* /*request*/,
                    v1::SignResponse* /*response*/) override {
    return sign(*context);
  }

  // Every item fails but the last, which is wrong if `last_is_wrong`.
  grpc::Status BatchSign(Context* context, const v1::BatchSignRequest* request,
                         v1::BatchSignResponse* response) override {
    if (sign && request->requests_size() == 1) return sign(*context);
    for (int i = 0; i < request->requests_size() - missing_results; ++i) {
      v1::SignResult& result = *response->add_results();
      if (last_is_wrong && i == request->requests_size() - 1) {
        result.set_key_version(1);
        result.set_signature(std::string(256, '\1'));
      } else {
        result.mutable_error()->set_code(grpc::FAILED_PRECONDITION);
      }
    }
    return grpc::Status::OK;
  }

  grpc::Status Decrypt(Context* /*context*/, const v1::DecryptRequest* /*request*/,
                       v1::DecryptResponse* response) override {
    response->set_key_version(1);
    response->set_plaintext(std::string(32, 'x'));
    return grpc::Status::OK;
  }

  std::function<grpc::Status(Context&)> sign;
  int missing_results = 0;
  bool last_is_wrong = false;
};

grpc::Status Hang(grpc::ServerContext& context) {
  while (!context.IsCancelled()) std::this_thread::sleep_for(std::chrono::milliseconds(5));
  return grpc::Status::CANCELLED;
}

grpc::Status Refuse(grpc::ServerContext& context) {
  context.AddTrailingMetadata("stampede-reason", "QUEUE_FULL");
  return {grpc::RESOURCE_EXHAUSTED, "too\nbusy\x1b"};
}

class FaultyServerTest : public ShellTest {
 protected:
  FaultyServerTest() {
    int port = 0;
    server_ = grpc::ServerBuilder()
                  .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                  .RegisterService(&service)
                  .BuildAndStart();
    UseServer(absl::StrCat("127.0.0.1:", port));
  }

  Json FailingLoad(std::string_view flags) {
    const Outcome outcome = Run(absl::StrCat("call load --json ", flags));
    EXPECT_EQ(outcome.exit_code, 1);
    EXPECT_THAT(outcome.err, HasSubstr("stampede: items failed"));
    return Json::parse(outcome.out);
  }

  FakeService service;

 private:
  std::unique_ptr<grpc::Server> server_;
};

TEST_F(FaultyServerTest, SaysWhenNoServerAnswers) {
  const ClosedPort port;
  UseServer(port.address());
  for (const char* command : {"keys", "sign jwt", "decrypt wrap", "load"}) {
    ExpectRefusal(absl::StrCat("call ", command), "no server answers at " + port.address());
  }
}

TEST_F(FaultyServerTest, LoopbackBypassesTheHttpProxy) {
  const ClosedPort proxy;
  ExpectSuccess(absl::StrCat("unset no_proxy; http_proxy=http://", proxy.address(), " call keys"));
}

TEST_F(FaultyServerTest, KeysFollowsPages) {
  const Json keys = Json::parse(ExpectSuccess("call keys --json"));
  ASSERT_EQ(keys.size(), 2);
  EXPECT_EQ(keys[1]["name"], "wrap");
}

TEST_F(FaultyServerTest, ACallEndsAtItsDeadline) {
  service.sign = Hang;
  ExpectRefusal("call sign jwt --timeout 200ms", "before the timeout");
}

TEST_F(FaultyServerTest, ADeadlineDuringARetryGivesTheFailureBeforeIt) {
  std::atomic<int> calls = 0;
  service.sign = [&](grpc::ServerContext& call) {
    return calls++ == 0 ? Refuse(call) : Hang(call);
  };
  ExpectRefusal("call sign jwt --timeout 2s", "(QUEUE_FULL)");
  EXPECT_GE(calls, 2);
}

TEST_F(FaultyServerTest, TheServersTextStaysOneLine) {
  service.sign = Refuse;
  ExpectRefusal("call sign jwt", "too busy  (QUEUE_FULL)");
}

TEST_F(FaultyServerTest, LoadStopsAtAWrongReply) {
  const auto expect_stop = [&](std::string_view flags, std::string_view words) {
    const Outcome outcome = Run(absl::StrCat("call load --duration 20s ", flags));
    EXPECT_EQ(outcome.exit_code, 1);
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, HasSubstr(words));
  };
  service.last_is_wrong = true;
  expect_stop("--batch 64", "wrong signature for key jwt, in item 63");
  expect_stop("--batch 1 --padding oaep --rate 100", "wrong plaintext for key wrap");
  service.sign = [](grpc::ServerContext&) { return grpc::Status::OK; };
  expect_stop("--batch 1", "wrong key version");
  service.missing_results = 1;
  expect_stop("--batch 64", "one result for each item");
}

TEST_F(FaultyServerTest, LoadCountsFailedItemsByCodeAndNotInTheRate) {
  const Json report =
      FailingLoad("--batch 10 --rate 1000 --concurrency 50 --warmup 0 --duration .5");
  EXPECT_EQ(report["errors"], Json({{"FAILED_PRECONDITION", 500 - report["unsent"].get<int>()}}));
  EXPECT_EQ(report["items_per_second"], 0);
  EXPECT_EQ(report["latency_ms"], nullptr);
}

TEST_F(FaultyServerTest, LoadAtAFixedRateBoundsItsCallsAndReportsTheShortfall) {
  service.sign = Hang;
  const Json report =
      FailingLoad("--batch 1 --rate 100 --concurrency 3 --warmup 0 --duration 1s --timeout 2s");
  EXPECT_EQ(report["errors"], Json({{"DEADLINE_EXCEEDED", 3}}));
  EXPECT_EQ(report["unsent"], 97);
}

TEST_F(FaultyServerTest, LoadKeepsItsConcurrencyInFlightOnSeparateConnections) {
  std::mutex mutex;
  std::set<std::string> peers;
  service.sign = [&](grpc::ServerContext& context) {
    {
      const std::lock_guard lock(mutex);
      peers.insert(context.peer());
    }
    return Hang(context);
  };
  const Json report = FailingLoad(
      "--batch 1 --concurrency 7 --connections 3 --warmup 0 --duration .1 --timeout 2s");
  EXPECT_EQ(report["errors"], Json({{"DEADLINE_EXCEEDED", 7}}));
  const std::lock_guard lock(mutex);
  EXPECT_EQ(peers.size(), 3);
}

}  // namespace
}  // namespace stampede
