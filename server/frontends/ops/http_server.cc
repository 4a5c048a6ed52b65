// Beast is slow to compile, so only this file includes it.

#include "server/frontends/ops/http_server.h"

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <chrono>
#include <sstream>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace stampede {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using HttpRequest = http::request<http::empty_body>;
using HttpReply = http::response<http::string_body>;

constexpr std::chrono::seconds kIoTimeout(2);
constexpr std::chrono::milliseconds kPauseAfterFailedAccept(20);
constexpr size_t kMaxHeaderBytes = 32 << 10;
constexpr int kJwksMaxAgeSeconds = 60;

HttpReply Reply(http::status status, std::string body, const char* type = "text/plain") {
  HttpReply reply(status, /*version=*/11, std::move(body));
  reply.set(http::field::content_type, type);
  reply.content_length(reply.body().size());
  return reply;
}

HttpReply ProbeReply(bool passes, const char* failure) {
  return passes ? Reply(http::status::ok, "ok\n")
                : Reply(http::status::service_unavailable, failure);
}

// RFC 9110, 13.1.2. Finding the quoted tag also covers a list of tags, and weak ones.
bool AlreadyHas(const HttpRequest& request, const std::string& etag) {
  const auto [first, last] = request.equal_range(http::field::if_none_match);
  return std::any_of(first, last, [&](const auto& header) {
    return header.value() == "*" || absl::StrContains(header.value(), etag);
  });
}

HttpReply JwksReply(const absl::StatusOr<Jwks>& jwks, const HttpRequest& request) {
  if (!jwks.ok()) {
    HttpReply reply = Reply(absl::IsNotFound(jwks.status()) ? http::status::not_found
                                                            : http::status::service_unavailable,
                            absl::StrCat(jwks.status().message(), "\n"));
    reply.set(http::field::cache_control, "no-store");
    return reply;
  }
  HttpReply reply = AlreadyHas(request, jwks->etag)
                        ? HttpReply(http::status::not_modified, /*version=*/11)
                        : Reply(http::status::ok, jwks->json, "application/jwk-set+json");
  reply.set(http::field::cache_control, absl::StrCat("public, max-age=", kJwksMaxAgeSeconds));
  reply.set(http::field::etag, jwks->etag);
  return reply;
}

// Without the query, and percent-decoded.
std::string PathOf(std::string_view target) {
  target = target.substr(0, target.find('?'));
  std::string path;
  while (!target.empty()) {
    std::string byte;
    const bool escaped = target.size() >= 3 && target[0] == '%' &&
                         absl::HexStringToBytes(target.substr(1, 2), &byte);
    path += escaped ? byte[0] : target[0];
    target.remove_prefix(escaped ? 3 : 1);
  }
  return path;
}

HttpReply Route(const HttpServer::Routes& routes, const HttpRequest& request) {
  if (request.method() != http::verb::get && request.method() != http::verb::head) {
    HttpReply reply = Reply(http::status::method_not_allowed, "only GET and HEAD are served\n");
    reply.set(http::field::allow, "GET, HEAD");
    return reply;
  }
  const std::string path = PathOf(request.target());
  if (path == "/healthz") return ProbeReply(routes.healthy(), "an engine has failed\n");
  if (path == "/readyz") return ProbeReply(routes.ready(), "not ready\n");
  if (path == "/metrics") {
    return Reply(http::status::ok, routes.metrics(), "text/plain; version=0.0.4; charset=utf-8");
  }
  if (std::string_view name = path; absl::ConsumePrefix(&name, "/jwks/")) {
    return JwksReply(routes.jwks(name), request);
  }
  return Reply(http::status::not_found, "no such route\n");
}

// One request and its reply. The read or write in progress owns it, so it closes when none follows.
class HttpConnection : public std::enable_shared_from_this<HttpConnection> {
 public:
  HttpConnection(tcp::socket socket, const HttpServer::Routes& routes)
      : socket_(std::move(socket)), timer_(socket_.get_executor()), routes_(routes) {
    parser_.header_limit(kMaxHeaderBytes);
  }

  // Reads only the headers, since no route takes a body.
  void Read() {
    RestartTimer();
    socket_.async_read_some(input_.prepare(4096),
                            [self = shared_from_this()](error_code error, size_t size) {
                              if (!error) self->Parse(size);
                            });
  }

  // Frees the descriptor at once.
  void CutOff() {
    error_code ignored;
    std::ignore = socket_.close(ignored);
  }

 private:
  void Parse(size_t arrived) {
    input_.commit(arrived);
    error_code error;
    input_.consume(parser_.put(input_.data(), error));
    if (error == http::error::need_more) return Read();

    HttpReply reply = error ? Reply(http::status::bad_request, "malformed or oversized request\n")
                            : Route(routes_, parser_.get());
    reply.keep_alive(false);
    std::ostringstream text;
    text << reply.base();
    if (parser_.get().method() != http::verb::head) text << reply.body();
    output_ = std::move(text).str();
    Write(0);
  }

  void Write(size_t sent) {
    RestartTimer();
    socket_.async_write_some(asio::buffer(output_) + sent,
                             [self = shared_from_this(), sent](error_code error, size_t size) {
                               if (!error && sent + size < self->output_.size())
                                 self->Write(sent + size);
                             });
  }

  void RestartTimer() {
    timer_.expires_after(kIoTimeout);
    timer_.async_wait([weak = weak_from_this()](error_code cancelled) {
      if (const auto self = weak.lock(); self && !cancelled) self->CutOff();
    });
  }

  tcp::socket socket_;
  asio::steady_timer timer_;
  const HttpServer::Routes& routes_;
  boost::beast::flat_buffer input_;
  http::request_parser<http::empty_body> parser_;
  std::string output_;
};

}  // namespace

class HttpServer::Listener {
 public:
  explicit Listener(Routes routes) : routes_(std::move(routes)) {}
  ~Listener() { context_.stop(); }

  // Serves on the first of the host's addresses that can be bound. Returns the port, or 0.
  int Start(const Address& address) {
    error_code error;
    for (const auto& entry : tcp::resolver(context_).resolve(
             address.host, absl::StrCat(address.port), tcp::resolver::numeric_service, error)) {
      if (!Listen(entry.endpoint())) continue;
      const int port = acceptor_.local_endpoint().port();
      Accept();
      thread_ = std::jthread([this] { context_.run(); });
      return port;
    }
    return 0;
  }

 private:
  bool Listen(const tcp::endpoint& endpoint) {
    acceptor_ = tcp::acceptor(context_);
    error_code error;
    return !acceptor_.open(endpoint.protocol(), error) &&
           !acceptor_.set_option(tcp::acceptor::reuse_address(true), error) &&
           (endpoint.address().is_v4() || !acceptor_.set_option(asio::ip::v6_only(false), error)) &&
           !acceptor_.bind(endpoint, error) &&
           !acceptor_.listen(tcp::acceptor::max_listen_connections, error);
  }

  void Accept() {
    acceptor_.async_accept([this](error_code error, tcp::socket socket) {
      if (!error) {
        Open(std::move(socket));
        return Accept();
      }
      // With no descriptor free, the next accept would fail at once too.
      pause_.expires_after(kPauseAfterFailedAccept);
      pause_.async_wait([this](error_code) { Accept(); });
    });
  }

  void Open(tcp::socket socket) {
    std::erase_if(open_, [](const auto& connection) { return connection.expired(); });
    if (open_.size() == kMaxConnections) {
      open_.front().lock()->CutOff();
      open_.erase(open_.begin());
    }
    const auto connection = std::make_shared<HttpConnection>(std::move(socket), routes_);
    open_.push_back(connection);
    connection->Read();
  }

  const Routes routes_;
  asio::io_context context_;  // Its end closes the connections.
  tcp::acceptor acceptor_{context_};
  asio::steady_timer pause_{context_};
  std::vector<std::weak_ptr<HttpConnection>> open_;  // Oldest first.
  std::jthread thread_;
};

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(Address address,
                                                              const Routes& routes) {
  auto listener = std::make_unique<Listener>(routes);
  const int port = listener->Start(address);
  if (port == 0) {
    return absl::UnavailableError(absl::StrCat("--http-listen: cannot listen on ",
                                               address.ToString(),
                                               "; it is in use, or not this machine's"));
  }
  address.port = port;
  return std::unique_ptr<HttpServer>(new HttpServer(std::move(address), std::move(listener)));
}

HttpServer::HttpServer(Address address, std::unique_ptr<Listener> listener)
    : address_(std::move(address)), listener_(std::move(listener)) {}

HttpServer::~HttpServer() = default;

}  // namespace stampede
