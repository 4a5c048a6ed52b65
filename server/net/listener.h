#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "server/net/address.h"
#include "server/net/connections.h"

namespace stampede {

// Accepts a port's connections, and never lets them take the descriptors that reloads and the HTTP
// port need.
class Listener {
 public:
  // Binds each of the host's addresses; a wildcard means both IPv4 and IPv6. A Unix socket replaces
  // a dead server's. An error starts with "cannot listen".
  static absl::StatusOr<std::unique_ptr<Listener>> Open(Address address);
  ~Listener() { Close(); }

  // With the port that was bound.
  const Address& address() const { return address_; }

  // From a thread of its own, gives each connection's non-blocking descriptor to `take`, which
  // closes it once its peer has hung up. With `ask_for_users`, it first asks the kernel who owns
  // each one's other end.
  void Start(const std::function<void(int listening, int descriptor)>& take,
             bool ask_for_users = false);
  // These two are those of Connections, and thread-safe.
  void Vouch(std::string_view peer) { connections_.Vouch(peer, port_); }
  std::optional<uid_t> UserOf(std::string_view peer) { return connections_.UserOf(peer, port_); }
  // Stops accepting and frees the address. Open connections stay.
  void Close();

 private:
  Listener(Address address, std::vector<int> sockets)
      : address_(std::move(address)), sockets_(std::move(sockets)) {}

  const Address address_;
  const std::string port_ = address_.ToString();
  std::vector<int> sockets_;
  Connections& connections_ = Connections::OfProcess();
  std::vector<std::jthread> threads_;  // One for each socket.
};

}  // namespace stampede
