#include "server/frontends/vault/routes.h"

#include <algorithm>
#include <array>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "server/frontends/vault/call.h"

namespace stampede::vault {
namespace {

// The release whose answers the tests compare with ours. Clients parse it, and gate features on it.
constexpr std::string_view kVaultVersion = "2.0.1+stampede";

// In a pattern, K is the key's name and D the detail.
struct TransitRoute {
  std::string_view verb, pattern;
  void (*begin)(Target);
};
constexpr std::array<TransitRoute, 12> kTransitRoutes = {{
    {"POST", "sign/K", Sign},
    {"POST", "sign/K/D", Sign},
    {"POST", "verify/K", Verify},
    {"POST", "verify/K/D", Verify},
    {"POST", "encrypt/K", Encrypt},
    {"POST", "decrypt/K", Decrypt},
    {"POST", "rewrap/K", Rewrap},
    {"POST", "datakey/D/K", MakeDataKey},
    {"LIST", "keys", ListKeys},
    {"GET", "keys/K", ReadKey},
    {"GET", "export/public-key/K", ExportPublicKey},
    {"GET", "export/public-key/K/D", ExportPublicKey},
}};

bool Match(std::string_view pattern, std::string_view path, Target& target) {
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
  for (std::string_view parameter : absl::StrSplit(query, '&')) {
    if (bool lists = false; verb == "GET" && absl::ConsumePrefix(&parameter, "list=") &&
                            absl::SimpleAtob(parameter, &lists) && lists) {
      return "LIST";
    }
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

// The reply, unless a route has taken the exchange.
std::optional<Reply> Dispatch(const Backend& backend, Exchange& exchange) {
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
  Target target = {exchange, backend.signer};

  if (std::string_view rest = path;
      is_api && absl::ConsumePrefix(&rest, backend.mount) && absl::ConsumePrefix(&rest, "/")) {
    const auto* route = std::ranges::find_if(
        kTransitRoutes, [&](const TransitRoute& one) { return Match(one.pattern, rest, target); });
    const bool known = route != kTransitRoutes.end();
    if (!known || route->verb != verb) return UnservedInMount(rest, known);
    route->begin(std::move(target));
    return std::nullopt;
  }
  if (is_api && path == "auth/token/lookup-self") {
    LookUpToken(std::move(target));
    return std::nullopt;
  }
  if (std::optional<Reply> reply = StatusReply(path, backend.ready()); reply && is_api)
    return reply;
  return ErrorReply(404, absl::StrCat("no handler for route ", Quoted(path),
                                      ". Stampede serves only Transit, under /v1/", backend.mount,
                                      "/; keep Vault for the rest"));
}

}  // namespace

void Route(const Backend& backend, Exchange& exchange) {
  exchange.is_last = !backend.ready();  // So that a balancer can move the client to another server.
  if (std::optional<Reply> reply = Dispatch(backend, exchange)) exchange.Answer(*std::move(reply));
}

}  // namespace stampede::vault
