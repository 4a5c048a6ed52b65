#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/frontends/ops/jwks.h"
#include "server/net/address.h"

namespace stampede {

// The plaintext port for probes, scrapes and public keys. It serves nothing secret.
//
// No connection waits for another. Each carries one request, and when there are too many the oldest
// is cut off: a probe is over in a moment, so the oldest is a slow client's.
class HttpServer {
 public:
  static constexpr size_t kMaxConnections = 128;

  // Called on the port's one thread, so none may block.
  struct Routes {
    std::function<std::string()> metrics;
    std::function<bool()> healthy;
    std::function<bool()> ready;
    // NOT_FOUND for a name that is not published, and UNAVAILABLE while the keys load.
    std::function<absl::StatusOr<Jwks>(std::string_view name)> jwks;
  };

  // Serves until destruction. `address` is not a Unix socket. Fails if it is taken.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(Address address, const Routes& routes);
  ~HttpServer();

  // With the port that was bound.
  const Address& address() const { return address_; }

 private:
  class Listener;

  HttpServer(Address address, std::unique_ptr<Listener> listener);

  Address address_;
  std::unique_ptr<Listener> listener_;
};

}  // namespace stampede
