#include "server/net/http_client.h"

#include <openssl/err.h>
#include <openssl/http.h>

#include <algorithm>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/ssl/host_name_verification.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <chrono>
#include <future>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/file.h"

namespace stampede {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Stream = asio::ssl::stream<asio::ip::tcp::socket>;
using Addresses = asio::ip::tcp::resolver::results_type;

constexpr size_t kReadBytes = 16 << 10;
constexpr std::chrono::milliseconds kLookInterval(5);
// OpenSSL's own default is where it was built. SSL_CERT_FILE and SSL_CERT_DIR count too.
constexpr char kSystemAuthorities[] = "/etc/ssl/certs";

std::string Take(char* from_openssl) {
  std::string text = from_openssl != nullptr ? from_openssl : "";
  OPENSSL_free(from_openssl);
  return text;
}

std::string BareHost(const Url& url) {
  return std::string(absl::StripSuffix(absl::StripPrefix(url.host, "["), "]"));
}

asio::ssl::context TlsFor(const HttpRequest& request) {
  asio::ssl::context tls(asio::ssl::context::tls_client);
  tls.set_verify_mode(asio::ssl::verify_peer);
  if (!request.authorities.empty()) {
    tls.add_certificate_authority(asio::buffer(request.authorities));
  } else if (request.url.has_tls) {
    tls.set_default_verify_paths();
    tls.add_verify_path(kSystemAuthorities);
  }
  if (request.identity) {
    tls.use_certificate_chain(asio::buffer(request.identity->chain));
    tls.use_private_key(asio::buffer(request.identity->key), asio::ssl::context::pem);
  }
  return tls;
}

std::string Format(const HttpRequest& request) {
  const Url& url = request.url;
  const bool usual_port = url.port == (url.has_tls ? "443" : "80");
  std::string text = absl::StrCat(request.body ? "POST " : "GET ", url.target,
                                  " HTTP/1.1\r\nHost: ", url.host, usual_port ? "" : ":" + url.port,
                                  "\r\nUser-Agent: stampede\r\nConnection: close\r\n");
  for (const auto& [name, value] : request.headers)
    absl::StrAppend(&text, name, ": ", value, "\r\n");
  if (request.body) absl::StrAppend(&text, "Content-Length: ", request.body->size(), "\r\n");
  absl::StrAppend(&text, "\r\n", request.body.value_or(""));
  return text;
}

// Nothing can interrupt a look-up, so it has a thread that nobody joins.
absl::StatusOr<Addresses> Resolve(const Url& url, Time end, const std::stop_token& stop) {
  std::packaged_task look_up([host = BareHost(url), port = url.port] {
    asio::io_context context;
    boost::system::error_code error;
    Addresses addresses = asio::ip::tcp::resolver(context).resolve(host, port, error);
    return error ? absl::UnavailableError(error.message())
                 : absl::StatusOr<Addresses>(std::move(addresses));
  });
  auto addresses = look_up.get_future();
  std::thread(std::move(look_up)).detach();
  while (!stop.stop_requested() && Clock().Now() < end) {
    if (addresses.wait_for(kLookInterval) == std::future_status::ready) return addresses.get();
  }
  return absl::UnavailableError("its name was not resolved in time");
}

// Throws the network's errors.
asio::awaitable<absl::StatusOr<std::string>> Converse(const HttpRequest& request,
                                                      Addresses addresses) {
  const auto executor = co_await asio::this_coro::executor;
  const bool has_tls = request.url.has_tls;
  const std::string host = BareHost(request.url);
  asio::ssl::context tls = TlsFor(request);
  Stream stream(executor, tls);
  auto& socket = stream.next_layer();
  co_await asio::async_connect(socket, addresses);
  if (has_tls) {
    boost::system::error_code is_a_name;
    asio::ip::make_address(host, is_a_name);
    if (is_a_name) SSL_set_tlsext_host_name(stream.native_handle(), host.c_str());
    stream.set_verify_callback(asio::ssl::host_name_verification(host));
    co_await stream.async_handshake(Stream::client);
  }

  const std::string text = Format(request);
  for (asio::const_buffer rest = asio::buffer(text); rest.size() > 0;) {
    rest += co_await (has_tls ? stream.async_write_some(rest, asio::use_awaitable)
                              : socket.async_write_some(rest, asio::use_awaitable));
  }
  http::response_parser<http::string_body> parser;
  parser.body_limit(kMaxFileSize);
  parser.header_limit(64 << 10);
  for (boost::beast::flat_buffer input(kMaxFileSize); !parser.is_done();) {
    boost::system::error_code error = http::error::need_more;
    if (input.size() > 0) input.consume(parser.put(input.data(), error));
    if (error == http::error::need_more) {
      const auto room = input.prepare(kReadBytes);
      const auto noting = asio::redirect_error(asio::use_awaitable, error);
      const size_t size = co_await (has_tls ? stream.async_read_some(room, noting)
                                            : socket.async_read_some(room, noting));
      input.commit(size);
      if (error && parser.is_header_done()) parser.put_eof(error);
    }
    if (error) throw boost::system::system_error(error);
  }
  if (parser.get().result_int() / 100 == 2) co_return std::move(parser.get().body());
  co_return absl::UnavailableError(absl::StrCat("it answered HTTP ", parser.get().result_int()));
}

}  // namespace

absl::StatusOr<Url> Url::Parse(std::string_view text) {
  char *user = nullptr, *host = nullptr, *port = nullptr, *path = nullptr;
  int has_tls = 0;
  const bool parsed = (text.starts_with("http://") || text.starts_with("https://")) &&
                      std::ranges::all_of(text, absl::ascii_isgraph) &&
                      OSSL_HTTP_parse_url(std::string(text).c_str(), &has_tls, &user, &host, &port,
                                          nullptr, &path, nullptr, nullptr) == 1;
  ERR_clear_error();
  Url url = {has_tls != 0, Take(host), Take(port), Take(path)};
  if (Take(user).empty() && parsed && !url.host.empty()) return url;
  return absl::InvalidArgumentError("is not a URL such as https://example.org/path");
}

absl::StatusOr<std::string> Fetch(const HttpRequest& request, const std::stop_token& stop) {
  const Time end = Clock().Now() + request.timeout;
  const absl::StatusOr<Addresses> addresses = Resolve(request.url, end, stop);
  if (!addresses.ok()) return addresses.status();
  absl::StatusOr<std::string> result = absl::UnavailableError("it did not answer in time");
  asio::io_context context(1);
  asio::co_spawn(context, Converse(request, *addresses),
                 [&](const std::exception_ptr& fault, absl::StatusOr<std::string> answer) {
                   if (fault) std::rethrow_exception(fault);
                   result = std::move(answer);
                 });
  const std::stop_callback on_stop(stop, [&] { context.stop(); });
  try {
    context.run_until(end);
  } catch (const boost::system::system_error& error) {
    return absl::UnavailableError(error.code().message());
  } catch (const std::length_error&) {
    return absl::UnavailableError("its reply is too long");
  }
  return result;
}

}  // namespace stampede
