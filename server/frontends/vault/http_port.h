#pragma once

#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "base/clock.h"
#include "server/frontends/port_tls.h"
#include "server/frontends/vault/exchange.h"
#include "server/net/address.h"

namespace stampede::vault {

// HTTP/1.1 with keep-alive, on a few threads that no client can hold.
class HttpPort {
 public:
  struct Options {
    Address address;
    int threads = 1;
    Duration max_connection_age = {};
  };
  // Runs on a request's headers. Leads to the exchange's ReadBody or Answer.
  using Begin = std::function<void(Exchange&)>;

  // In plaintext if `tls` is null. Fails if the address is taken.
  static absl::StatusOr<std::unique_ptr<HttpPort>> Open(const Options& options, const PortTls* tls,
                                                        bool ask_for_users, Begin begin);
  // Closes the port, gives replies a second to leave, and waits until every exchange is gone.
  virtual ~HttpPort() = default;

  // With the port that was bound.
  virtual const Address& address() const = 0;
};

}  // namespace stampede::vault
