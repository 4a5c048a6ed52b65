#include "server/frontends/vault/vault_server.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "server/frontends/vault/call.h"

namespace stampede {
namespace {

using vault::ErrorReply;
using vault::Exchange;
using vault::JsonWriter;
using vault::Reply;

// The release whose answers the tests compare with ours. Clients parse it, and gate features on it.
constexpr std::string_view kVaultVersion = "2.0.1+stampede";
constexpr int kBackgroundNiceness = 10;

// In a pattern, K is the key's name and D the detail.
struct Route {
  std::string_view verb, pattern;
  void (*begin)(vault::Target);
};
constexpr std::array<Route, 12> kTransitRoutes = {{
    {"POST", "sign/K", vault::Sign},
    {"POST", "sign/K/D", vault::Sign},
    {"POST", "verify/K", vault::Verify},
    {"POST", "verify/K/D", vault::Verify},
    {"POST", "encrypt/K", vault::Encrypt},
    {"POST", "decrypt/K", vault::Decrypt},
    {"POST", "rewrap/K", vault::Rewrap},
    {"POST", "datakey/D/K", vault::MakeDataKey},
    {"LIST", "keys", vault::ListKeys},
    {"GET", "keys/K", vault::ReadKey},
    {"GET", "export/public-key/K", vault::ExportPublicKey},
    {"GET", "export/public-key/K/D", vault::ExportPublicKey},
}};

bool Match(std::string_view pattern, std::string_view path, vault::Target& target) {
  const auto parts = absl::StrSplit(path, '/', absl::SkipEmpty());
  auto part = parts.begin();
  target.key.clear(), target.detail.clear();
  for (const std::string_view wanted : absl::StrSplit(pattern, '/')) {
    if (part == parts.end()) return false;
    if (wanted == "K" || wanted == "D") {
      (wanted == "K" ? target.key : target.detail) = *part;
    } else if (wanted != *part) {
      return false;
    }
    ++part;
  }
  return part == parts.end();
}

// PUT means POST, and GET with list=true means LIST.
std::string_view VerbOf(std::string_view verb, std::string_view query) {
  if (verb == "PUT") return "POST";
  for (const std::string_view parameter : absl::StrSplit(query, '&')) {
    if (verb == "GET" && absl::EqualsIgnoreCase(parameter, "list=true")) return "LIST";
  }
  return verb;
}

// A server that is not ready counts as sealed, which is what Vault's clients and balancers know.
std::optional<Reply> StatusReply(std::string_view path, bool ready) {
  JsonWriter json;
  json.Open("");
  if (path == "sys/leader") {
    json.Flag("ha_enabled", false).Flag("is_self", false).Text("leader_address", "");
    return json.Text("leader_cluster_address", "")
        .Flag("performance_standby", false)
        .Close()
        .Take();
  }
  json.Flag("initialized", true).Flag("sealed", !ready).Text("version", kVaultVersion);
  if (path == "sys/seal-status") {
    return json.Text("type", "shamir")
        .Number("t", 1)
        .Number("n", 1)
        .Number("progress", 0)
        .Close()
        .Take();
  }
  if (path != "sys/health") return std::nullopt;
  json.Flag("standby", false).Flag("performance_standby", false);
  return json.Number("server_time_utc", absl::ToUnixSeconds(absl::Now()))
      .Close()
      .Take(ready ? 200 : 503);
}

Reply UnservedInMount(std::string_view path, bool has_other_verb) {
  const std::string_view first = path.substr(0, path.find('/'));
  if (first == "export" || first == "backup" || first == "byok-export") {
    return ErrorReply(400,
                      "private keys never leave Stampede; read export/public-key/NAME, or back up "
                      "the key folder");
  }
  if (first == "keys" || first == "restore" || first == "config") {
    return ErrorReply(
        405,
        "unsupported operation: Stampede's keys are files in its key folder; add or rotate one "
        "with `stampede keygen` or `stampede import`, and edit its policy there");
  }
  if (has_other_verb) return ErrorReply(405, "unsupported operation");
  return ErrorReply(
      404,
      "unsupported path: Stampede serves only Transit's RSA operations; keep Vault for the rest");
}

class RunningServer final : public VaultServer {
 public:
  RunningServer(Backend backend, int threads)
      : backend_(std::move(backend)), background_(threads) {}

  absl::Status Open(const vault::HttpPort::Options& options, const PortTls* tls) {
    auto port = vault::HttpPort::Open(options, tls, backend_.signer.gate().asks_for_user(),
                                      [this](Exchange& exchange) {
                                        if (std::optional<Reply> reply = Begin(exchange))
                                          exchange.Answer(*std::move(reply));
                                      });
    if (!port.ok()) return port.status();
    port_ = *std::move(port);
    return absl::OkStatus();
  }

  const Address& address() const override { return port_->address(); }

 private:
  // The reply, unless a route has taken the exchange.
  std::optional<Reply> Begin(Exchange& exchange) const {
    const Exchange::Head& head = exchange.head;
    // Any web page can have its visitor's browser call loopback, as that user.
    if (head.from_browser)
      return ErrorReply(403,
                        "permission denied: the request has an Origin, and browsers may not call");
    if (head.wants_wrapping)
      return ErrorReply(400, "responses cannot be wrapped; leave out X-Vault-Wrap-TTL");
    auto [path, query] = std::pair<std::string_view, std::string_view>(
        absl::StrSplit(head.target, absl::MaxSplits('?', 1)));
    const std::string_view verb = VerbOf(head.verb, query);
    const bool is_api = absl::ConsumePrefix(&path, "/v1/");
    vault::Target target = {exchange, backend_.signer, in_background_};

    if (std::string_view rest = path;
        is_api && absl::ConsumePrefix(&rest, backend_.mount) && absl::ConsumePrefix(&rest, "/")) {
      const auto* route = std::ranges::find_if(
          kTransitRoutes, [&](const Route& one) { return Match(one.pattern, rest, target); });
      const bool known = route != kTransitRoutes.end();
      if (!known || route->verb != verb) return UnservedInMount(rest, known);
      route->begin(std::move(target));
      return std::nullopt;
    }
    if (is_api && path == "auth/token/lookup-self") {
      vault::LookUpToken(std::move(target));
      return std::nullopt;
    }
    if (std::optional<Reply> reply = StatusReply(path, backend_.ready()); reply && is_api)
      return reply;
    return ErrorReply(404, absl::StrCat("no handler for route ", Quoted(path),
                                        ". Stampede serves only Transit, under /v1/",
                                        backend_.mount, "/; keep Vault for the rest"));
  }

  const Backend backend_;
  boost::asio::thread_pool background_;
  const std::function<void(absl::AnyInvocable<void()>)> in_background_ =
      [this](absl::AnyInvocable<void()> task) {
        boost::asio::post(background_, [task = std::move(task)]() mutable {
          // On Linux, niceness is a thread's own.
          [[maybe_unused]] thread_local const int kLowered = nice(kBackgroundNiceness);
          task();
        });
      };
  std::unique_ptr<vault::HttpPort> port_;  // Last, so that it ends first.
};

}  // namespace

absl::StatusOr<std::unique_ptr<VaultServer>> VaultServer::Start(
    const vault::HttpPort::Options& options, const PortTls* tls, Backend backend) {
  auto server =
      std::make_unique<RunningServer>(std::move(backend), std::max(1, options.threads / 2));
  if (const absl::Status status = server->Open(options, tls); !status.ok()) {
    return absl::UnavailableError(absl::StrCat("--vault-listen: ", status.message()));
  }
  return server;
}

}  // namespace stampede
