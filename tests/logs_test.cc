// The server when standard output or standard error does not take its lines.

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <nlohmann/json.hpp>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "rsa/test_keys.h"
#include "tests/server_fixture.h"

namespace stampede {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

// A pipe that is full from the start.
class StalledPipe {
 public:
  StalledPipe() {
    PCHECK(pipe2(ends_.data(), O_CLOEXEC | O_NONBLOCK) == 0);
    const std::string filling(4096, '\n');
    while (write(ends_[1], filling.data(), filling.size()) > 0) {
    }
    PCHECK(fcntl(ends_[1], F_SETFL, 0) == 0);
  }
  ~StalledPipe() {
    for (const int end : ends_) close(end);
  }

  int input() const { return ends_[1]; }
  void LoseReader() { close(std::exchange(ends_[0], -1)); }

  // All that has come so far.
  const std::string& Read() {
    std::array<char, 4096> buffer = {};
    for (ssize_t size = 0; (size = read(ends_[0], buffer.data(), buffer.size())) > 0;) {
      text_.append(buffer.data(), size);
    }
    return text_;
  }

 private:
  std::array<int, 2> ends_ = {};
  std::string text_;
};

class LogsTest : public ServerFixture {
 protected:
  Outcome Sign() const { return client->Call("Sign", SignRequestFor("jwt")); }
  bool SignEventuallyGives(const std::string& reason) const {
    return Eventually([&] { return Sign().reason == reason; });
  }
  bool HealthEventuallyGives(const std::string& reply) const {
    return Eventually(
        [&] { return client->Call("/grpc.health.v1.Health/Check", "").reply == reply; });
  }

  StalledPipe stalled_;
  ServerProcess::Options options_ = {.key_files = {{"jwt.pem", TestPem(JwtKey())}}};
};

TEST_F(LogsTest, StalledLogsHoldUpNoStartCallReloadOrShutdown) {
  const std::string address = absl::StrCat("unix:/tmp/stampede-logs-", getpid());
  options_.flags = {"--listen=" + address};
  options_.output = options_.errors = stalled_.input();
  options_.environment = {"GRPC_VERBOSITY=DEBUG", "GRPC_TRACE=http"};
  server = ServerProcess::Launch(options_).value();
  ASSERT_TRUE(Eventually([&] {
    client = std::make_unique<RawClient>(address);
    return Sign().code == grpc::OK;
  }));
  server->Write("keys/torn.pem", "-----BEGIN");
  std::filesystem::remove(server->key_folder() / "jwt.pem");
  server->Signal(SIGHUP);
  EXPECT_TRUE(SignEventuallyGives("KEY_NOT_FOUND"));
  EXPECT_EQ(server->Stop(), 0);
}

TEST_F(LogsTest, AStalledLogDoesNotHoldUpAFailedStart) {
  options_.key_files["torn.pem"] = "-----BEGIN";
  options_.errors = stalled_.input();
  server = ServerProcess::Launch(options_).value();
  EXPECT_EQ(server->AwaitExit(), 1);
  EXPECT_THAT(server->Log(), HasSubstr(R"("audit":"stop","detail":"the start failed")"));
}

TEST_F(LogsTest, AFullAuditBacklogStopsPrivateOperationsUntilItDrainsAndLosesNothing) {
  options_.flags = {"--max-audit-delay=1s"};
  options_.output = stalled_.input();
  StartWith(options_);
  ASSERT_TRUE(SignEventuallyGives("AUDIT_BLOCKED"));
  EXPECT_EQ(Sign().code, grpc::UNAVAILABLE);
  EXPECT_TRUE(HealthEventuallyGives("\x08\x02"));
  EXPECT_THAT(HttpGet("/readyz"), StartsWith("HTTP/1.1 503"));
  EXPECT_THAT(HttpGet("/healthz"), StartsWith("HTTP/1.1 200"));
  EXPECT_EQ(client->Call("ListKeys", "").code, grpc::OK);
  EXPECT_EQ(Metric("audit_blocked"), 1);
  EXPECT_GT(Metric("audit_backlog_bytes"), 0);
  EXPECT_GE(Metric(R"(refused_requests_total{reason="audit_blocked"})"), 2);

  stalled_.Read();
  EXPECT_TRUE(HealthEventuallyGives("\x08\x01"));
  EXPECT_THAT(HttpGet("/readyz"), StartsWith("HTTP/1.1 200"));
  EXPECT_EQ(Sign().code, grpc::OK);
  const double signatures = Metric(R"(operations_total{code="OK",engine="cpu",operation="sign"})");
  ASSERT_EQ(server->Stop(), 0);
  int lines = 0, counted = 0;
  for (const std::string_view text : absl::StrSplit(stalled_.Read(), '\n', absl::SkipEmpty())) {
    const nlohmann::json line = nlohmann::json::parse(text);
    EXPECT_EQ(line["seq"].get<int>(), ++lines);
    counted += line.value("ok", 0);
  }
  EXPECT_EQ(counted, signatures);
}

TEST_F(LogsTest, AnAuditReaderThatHasGoneStopsOperationsAndNotTheProcess) {
  stalled_.LoseReader();
  options_.flags = {"--max-audit-delay=1s"};
  options_.output = stalled_.input();
  StartWith(options_);
  EXPECT_TRUE(SignEventuallyGives("AUDIT_BLOCKED"));
  EXPECT_EQ(server->Stop(), 0);
  EXPECT_THAT(server->Log(), HasSubstr("did not take the audit log's last"));
}

TEST_F(LogsTest, GrpcsVerbositySilencesNoneOfOurLines) {
  for (const char* variable : {"GRPC_VERBOSITY=ERROR", "GRPC_VERBOSITY=none"}) {
    options_.environment = {variable};
    server = ServerProcess::Launch(options_).value();
    ASSERT_TRUE(server->AwaitLog("Serving gRPC")) << variable;
    EXPECT_EQ(server->Stop(), 0);
    EXPECT_THAT(server->Log(), HasSubstr("Shutting down"));
  }
}

}  // namespace
}  // namespace stampede
