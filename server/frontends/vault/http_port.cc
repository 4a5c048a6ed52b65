// Beast is slow to compile, so no other file of this package includes it.

#include "server/frontends/vault/http_port.h"

#include <poll.h>
#include <sys/socket.h>

#include <atomic>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/status.hpp>
#include <boost/beast/http/vector_body.hpp>
#include <chrono>
#include <deque>
#include <thread>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "proto/wire_limits.h"
#include "server/frontends/vault/replies.h"
#include "server/frontends/vault/tls_sessions.h"
#include "server/net/listener.h"

namespace stampede::vault {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using namespace std::chrono_literals;
using asio::awaitable;
using boost::system::error_code;
using Socket = asio::generic::stream_protocol::socket;
using Parser = http::request_parser<http::vector_body<uint8_t, WipingAllocator<uint8_t>>,
                                    WipingAllocator<char>>;

constexpr auto kAwait = asio::as_tuple(asio::use_awaitable);
constexpr size_t kMaxHeaderBytes = 32 << 10, kReadBytes = 16 << 10;
// For the next request's headers: longer than Go's clients keep an idle connection.
constexpr Duration kIdleTimeout = 100s;
// For a handshake, a body or a reply to pass, and for a refused body to stop coming.
constexpr Duration kTransferTimeout = 30s, kLingerTimeout = 2s;
constexpr Duration kCallTimeout = 90s;  // Vault's max_request_duration.
constexpr Duration kLookInterval = 100ms, kLastReplies = 1s;

// Beast would take such a request's body for the next request.
bool HasUnknownFraming(const Parser& parser) {
  const size_t codings = parser.get().count(http::field::transfer_encoding);
  return codings > 0 &&
         (codings > 1 || !parser.chunked() ||
          !absl::EqualsIgnoreCase(parser.get()[http::field::transfer_encoding], "chunked"));
}

// What a port's connections share.
struct Shared {
  const HttpPort::Begin begin;
  const Duration max_age;
  Listener& listener;
  std::atomic<int> connections = 0, exchanges = 0;
};

// One client's requests, one after another, on one thread.
class Connection final : public Exchange, public std::enable_shared_from_this<Connection> {
 public:
  Connection(Shared& port, Socket socket, TlsSession session, std::optional<uid_t> user)
      : port_(port),
        socket_(std::move(socket)),
        peer_(PeerOf(socket_.native_handle())),
        user_(user) {
    if (session != nullptr) {
      tls_.emplace(socket_, session.release());
      // Or OpenSSL would free, and so wipe, a whole buffer after every record.
      SSL_clear_mode(tls_->native_handle(), SSL_MODE_RELEASE_BUFFERS);
    }
    ++port_.connections;
  }
  ~Connection() override { --port_.connections; }

  awaitable<void> Run() {
    if (tls_) {
      CutOffAfter(kTransferTimeout);
      const auto [error] = co_await tls_->async_handshake(asio::ssl::stream_base::server, kAwait);
      if (error) co_return;
      certificate_ = CertificateOf(tls_->native_handle());
    }
    while (co_await Converse()) {
    }
    // Closing with a body unread would reset the connection, and could lose the reply.
    shutdown(socket_.native_handle(), SHUT_WR);
    CutOffAfter(kLingerTimeout);
    while (!std::get<0>(co_await socket_.async_read_some(input_.prepare(kReadBytes), kAwait))) {
    }
  }

  void ReadBody() override {
    Wake([] {});
  }
  void Answer(Reply reply) override {
    Wake([this, reply = std::move(reply)]() mutable { reply_ = std::move(reply); });
  }
  bool caller_left() const override { return caller_left_; }

 private:
  // One request and its reply. Says whether another may follow.
  awaitable<bool> Converse() {
    Parser parser;
    parser.header_limit(kMaxHeaderBytes);
    parser.body_limit(UINT64_MAX);  // A caller is judged first.
    CutOffAfter(kIdleTimeout);
    error_code error;
    while (!error && !parser.is_header_done()) error = co_await Advance(parser);
    if (error && error.category() != make_error_code(http::error::need_more).category())
      co_return false;

    ++port_.exchanges;
    if (!error && HasUnknownFraming(parser)) error = http::error::bad_transfer_encoding;
    if (!error) {
      co_await Handle(parser);
    } else if (error == http::error::header_limit) {
      reply_ = ErrorReply(431, "the request's headers exceed the limit of 32 KiB");
    } else {
      reply_ = ErrorReply(400, absl::StrCat("the request is not HTTP/1.1: ", error.message()));
    }
    bool stays = !error && parser.is_done() && parser.keep_alive() && !is_last &&
                 Clock().Now() - opened_ < port_.max_age;
    if (!co_await Send(Format(*std::exchange(reply_, std::nullopt), stays,
                              parser.get().method() == http::verb::head)))
      stays = false;
    handler.reset();
    --port_.exchanges;
    co_return stays;
  }

  // Ends with `reply_` set.
  awaitable<void> Handle(Parser& parser) {
    Describe(parser.get());
    port_.begin(*this);
    co_await AwaitHandler();
    if (reply_) co_return;

    if (!std::exchange(vouched_, true)) port_.listener.Vouch(peer_);
    CutOffAfter(kTransferTimeout);
    error_code error;
    if (parser.content_length().value_or(0) > kMaxRequestBytes) error = http::error::body_limit;
    parser.body_limit(kMaxRequestBytes);
    if (!error && absl::EqualsIgnoreCase(parser.get()[http::field::expect], "100-continue")) {
      const ByteView go_on = AsBytes("HTTP/1.1 100 Continue\r\n\r\n");
      co_await Send(SecretBytes(go_on.begin(), go_on.end()));
    }
    while (!error && !parser.is_done()) error = co_await Advance(parser);
    error ? handler->OnNoBody(error == http::error::body_limit)
          : handler->OnBody(AsText(parser.get().body()));
    co_await AwaitHandler();
  }

  void Describe(const Parser::value_type& request) {
    Credentials credentials = {.certificate = certificate_};
    // As in Vault, its own header wins over `Authorization`, which a proxy may have added.
    const std::string_view token = request["X-Vault-Token"];
    credentials.authorization = request[http::field::authorization];
    credentials.authorization_headers = static_cast<int>(
        token.empty() ? request.count(http::field::authorization) : request.count("X-Vault-Token"));
    if (!token.empty()) {
      bearer_.clear();
      for (const ByteView part : {AsBytes("Bearer "), AsBytes(token)})
        bearer_.insert(bearer_.end(), part.begin(), part.end());
      credentials.authorization = AsText(bearer_);
    }
    head = {.verb = request.method_string(),
            .target = request.target(),
            .from_browser = request.contains(http::field::origin),
            .wants_wrapping = !request["X-Vault-Wrap-TTL"].empty(),
            .headers = {.credentials = credentials,
                        .connection = reinterpret_cast<uintptr_t>(this),
                        .peer = peer_,
                        .user = user_,
                        .deadline = Clock().Now() + kCallTimeout,
                        .trace = {request["traceparent"], request["tracestate"]}}};
  }

  // Parses what has arrived, or else reads more.
  awaitable<error_code> Advance(Parser& parser) {
    error_code error = http::error::need_more;
    if (input_.size() > 0) input_.consume(parser.put(input_.data(), error));
    if (error != http::error::need_more) co_return error;
    if (input_.size() > kMaxHeaderBytes) co_return http::error::header_limit;
    const auto room = input_.prepare(kReadBytes);
    const auto [failure, size] = co_await (tls_ ? tls_->async_read_some(room, kAwait)
                                                : socket_.async_read_some(room, kAwait));
    input_.commit(size);
    co_return failure;
  }

  static SecretBytes Format(const Reply& reply, bool stays, bool head_only) {
    const std::string header = absl::StrCat(
        "HTTP/1.1 ", reply.status, " ",
        std::string_view(http::obsolete_reason(http::int_to_status(reply.status))),
        "\r\nCache-Control: no-store\r\nContent-Type: application/json\r\nContent-Length: ",
        reply.json.size(), "\r\nConnection: ", stays ? "keep-alive" : "close",
        "\r\nX-Request-Id: ", reply.request_id.empty() ? RequestId().text() : reply.request_id,
        "\r\n", reply.headers, "\r\n");
    SecretBytes bytes(header.size() + (head_only ? 0 : reply.json.size()));
    const auto body = std::ranges::copy(AsBytes(header), bytes.begin()).out;
    if (!head_only) std::ranges::copy(reply.json, body);
    return bytes;
  }

  awaitable<bool> Send(SecretBytes bytes) {
    CutOffAfter(kTransferTimeout);
    for (asio::const_buffer rest(bytes.data(), bytes.size()); rest.size() > 0;) {
      const auto [error, size] = co_await (tls_ ? tls_->async_write_some(rest, kAwait)
                                                : socket_.async_write_some(rest, kAwait));
      if (error) co_return false;
      rest += size;
    }
    co_return true;
  }

  // Runs `change` on the connection's thread, and ends AwaitHandler.
  template <class Change>
  void Wake(Change change) {
    const auto executor = socket_.get_executor();  // This may be gone before the dispatch returns.
    asio::dispatch(executor, [this, change = std::move(change)]() mutable {
      change();
      woken_ = true;
      waiting_.cancel();
    });
  }

  awaitable<void> AwaitHandler() {
    cutoff_.cancel();
    while (!std::exchange(woken_, false)) {
      waiting_.expires_after(kLookInterval);
      const auto [cancelled] = co_await waiting_.async_wait(kAwait);
      pollfd hangup = {.fd = socket_.native_handle(), .events = POLLRDHUP};
      if (!cancelled && poll(&hangup, 1, 0) > 0) caller_left_ = true;
    }
  }

  void CutOffAfter(Duration timeout) {
    cutoff_.expires_after(timeout);
    cutoff_.async_wait([weak = weak_from_this()](error_code cancelled) {
      const auto self = cancelled ? nullptr : weak.lock();
      if (self != nullptr) shutdown(self->socket_.native_handle(), SHUT_RDWR);
    });
  }

  Shared& port_;
  Socket socket_;
  std::optional<asio::ssl::stream<Socket&>> tls_;
  const std::string peer_;
  const std::optional<uid_t> user_;
  const Time opened_ = Clock().Now();
  std::string certificate_;
  SecretBytes bearer_;
  boost::beast::basic_flat_buffer<WipingAllocator<char>> input_;
  asio::steady_timer cutoff_{socket_.get_executor()}, waiting_{socket_.get_executor()};
  std::optional<Reply> reply_;
  bool woken_ = false, vouched_ = false;
  std::atomic<bool> caller_left_ = false;
};

class RunningPort final : public HttpPort {
 public:
  RunningPort(const Options& options, const PortTls* tls, bool ask_for_users, Begin begin,
              std::unique_ptr<Listener> listener)
      : shared_{std::move(begin), options.max_connection_age, *listener},
        loops_(options.threads),
        listener_(std::move(listener)) {
    if (tls != nullptr) sessions_.emplace(*tls);
    listener_->Start([this](int /*listening*/, int descriptor) { Take(descriptor); },
                     ask_for_users);
  }

  ~RunningPort() override {
    listener_->Close();
    const Time end = Clock().Now() + kLastReplies;
    while (shared_.exchanges > 0 && Clock().Now() < end) std::this_thread::sleep_for(1ms);
    Connections::OfProcess().CutOffAll();
    while (shared_.connections > 0) std::this_thread::sleep_for(1ms);
  }

  const Address& address() const override { return listener_->address(); }

 private:
  struct Loop {
    ~Loop() { context.stop(); }

    asio::io_context context{1};
    std::jthread thread{[this] {
      const auto stay = asio::make_work_guard(context);
      context.run();
    }};
  };

  void Take(int descriptor) {
    Socket socket(loops_[taken_++ % loops_.size()].context);
    // Asio only keeps the protocol, for questions that nobody asks.
    if (error_code error; socket.assign({AF_UNSPEC, 0}, descriptor, error)) {
      close(descriptor);
      return;
    }
    const auto executor = socket.get_executor();
    auto connection = std::make_shared<Connection>(shared_, std::move(socket),
                                                   sessions_ ? sessions_->New(descriptor) : nullptr,
                                                   listener_->UserOf(PeerOf(descriptor)));
    asio::co_spawn(
        executor, [connection = std::move(connection)] { return connection->Run(); },
        [](const std::exception_ptr& fault) {
          if (fault) std::rethrow_exception(fault);
        });
  }

  Shared shared_;
  std::optional<TlsSessions> sessions_;
  std::deque<Loop> loops_;
  std::atomic<size_t> taken_ = 0;
  const std::unique_ptr<Listener> listener_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpPort>> HttpPort::Open(const Options& options, const PortTls* tls,
                                                         bool ask_for_users, Begin begin) {
  absl::StatusOr<std::unique_ptr<Listener>> listener = Listener::Open(options.address);
  if (!listener.ok()) return listener.status();
  return std::make_unique<RunningPort>(options, tls, ask_for_users, std::move(begin),
                                       *std::move(listener));
}

}  // namespace stampede::vault
