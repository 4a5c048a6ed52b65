#include "server/frontends/ops/http_server.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <ctime>
#include <deque>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"

namespace stampede {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr size_t kMetricsBytes = 16 << 20;  // More than a socket takes in one write.

class Peer {
 public:
  Peer() = default;
  Peer(const Peer&) = delete;
  ~Peer() { close(socket_); }

  const Peer& Connect(const HttpServer& server) const {
    const sockaddr_in address = {.sin_family = AF_INET,
                                 .sin_port = htons(server.address().port),
                                 .sin_addr = {htonl(INADDR_LOOPBACK)}};
    PCHECK(connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
    return *this;
  }

  const Peer& Send(std::string_view text) const {
    send(socket_, text.data(), text.size(), MSG_NOSIGNAL);
    return *this;
  }

  bool HearsWithin(int milliseconds) const {
    pollfd waiting = {.fd = socket_, .events = POLLIN};
    return poll(&waiting, 1, milliseconds) == 1;
  }

  std::string ReadAll() const {
    std::string text;
    char part[1 << 16];
    for (ssize_t size; (size = read(socket_, part, sizeof part)) > 0;) text.append(part, size);
    return text;
  }

 private:
  const int socket_ = socket(AF_INET, SOCK_STREAM, 0);
};

class HttpServerTest : public testing::Test {
 protected:
  std::string Ask(std::string_view line) const {
    return Peer().Connect(*server).Send(absl::StrCat(line, " HTTP/1.1\r\n\r\n")).ReadAll();
  }

  const HttpServer::Routes routes = {
      .metrics = [] { return std::string(kMetricsBytes, 'm'); },
      .healthy = [] { return true; },
      .ready = [] { return false; },
      .jwks = [](std::string_view name) { return Jwks{std::string(name), "\"tag\""}; }};
  const std::unique_ptr<HttpServer> server =
      HttpServer::Start({.host = "127.0.0.1"}, routes).value();
};

TEST_F(HttpServerTest, HeadGetsTheHeadersOfGet) {
  const std::string head = Ask("HEAD /readyz");
  EXPECT_THAT(head, AllOf(StartsWith("HTTP/1.1 503"), HasSubstr("Content-Length: 10\r\n"),
                          HasSubstr("Connection: close\r\n"), EndsWith("\r\n\r\n")));
  EXPECT_EQ(Ask("GET /readyz"), head + "not ready\n");
}

TEST_F(HttpServerTest, PathIsDecodedAndLosesItsQuery) {
  EXPECT_THAT(Ask("GET /jwks/a%2Db%zz%4?c=d"), EndsWith("\r\n\r\na-b%zz%4"));
}

TEST_F(HttpServerTest, RefusesWhatItDoesNotServe) {
  EXPECT_THAT(Ask("GET /healthz/more"), StartsWith("HTTP/1.1 404"));
  EXPECT_THAT(Ask("POST /healthz"), StartsWith("HTTP/1.1 405"));
  EXPECT_THAT(Ask("\xff"), StartsWith("HTTP/1.1 400"));
  EXPECT_THAT(Ask(absl::StrCat("GET /", std::string(40'000, 'x'))), StartsWith("HTTP/1.1 400"));
}

TEST_F(HttpServerTest, RequestAndReplyMayComeInParts) {
  const Peer peer;
  peer.Connect(*server);
  for (const char* part : {"GET /met", "rics HTTP/1.1\r\nHo", "st: a\r\n\r"}) {
    ASSERT_FALSE(peer.Send(part).HearsWithin(10));
  }
  const std::string reply = peer.Send("\n").ReadAll();
  EXPECT_EQ(reply.size() - reply.find("\r\n\r\n") - 4, kMetricsBytes);
}

TEST_F(HttpServerTest, SilentClientIsCutOff) { EXPECT_EQ(Peer().Connect(*server).ReadAll(), ""); }

TEST_F(HttpServerTest, OnlyTheOldestConnectionGivesWay) {
  std::deque<Peer> idle(HttpServer::kMaxConnections);
  for (const Peer& peer : idle) peer.Connect(*server);
  EXPECT_THAT(Ask("GET /healthz"), StartsWith("HTTP/1.1 200"));
  EXPECT_EQ(idle[0].Send("GET /healthz HTTP/1.1\r\n\r\n").ReadAll(), "");
  EXPECT_THAT(idle[1].Send("GET /healthz HTTP/1.1\r\n\r\n").ReadAll(), StartsWith("HTTP/1.1 200"));
}

TEST_F(HttpServerTest, WaitsIdlyForAFreeDescriptor) {
  const Peer peer;
  rlimit usual;
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit none_free = {.rlim_cur = 1, .rlim_max = usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none_free), 0);
  const std::clock_t before = std::clock();
  const bool heard = peer.Connect(*server).Send("GET /healthz HTTP/1.1\r\n\r\n").HearsWithin(500);
  const std::clock_t used = std::clock() - before;
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);

  EXPECT_FALSE(heard);
  EXPECT_LT(used, CLOCKS_PER_SEC / 20);
  EXPECT_THAT(peer.ReadAll(), StartsWith("HTTP/1.1 200"));
}

TEST_F(HttpServerTest, PortIsNotShared) {
  EXPECT_THAT(HttpServer::Start(server->address(), routes).status().message(),
              HasSubstr("cannot listen on 127.0.0.1:"));
}

}  // namespace
}  // namespace stampede
