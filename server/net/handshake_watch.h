#pragma once

#include <functional>
#include <mutex>
#include <string_view>

#include "absl/functional/function_ref.h"

namespace stampede {

// Tells of the TLS handshakes that fail on any port, which gRPC does not. It listens to OpenSSL, so
// a process has one at a time, made before any port is opened. Thread-safe.
class HandshakeWatch {
 public:
  // Runs on any thread, one call at a time, until destruction. A peer that hangs up
  // before it has sent a record's header, as a TCP probe does, has not begun a handshake.
  using OnFailure = std::function<void(std::string_view peer, std::string_view cause)>;

  explicit HandshakeWatch(OnFailure on_failure);
  ~HandshakeWatch();

  // Runs `hand_over`, which gives a port the connection at `descriptor`, and waits until it has
  // made its TLS session or closed it. A session never sees its socket, so only taking turns tells
  // whose it is.
  void Introduce(int descriptor, absl::FunctionRef<void()> hand_over);

 private:
  std::mutex turn_;
};

}  // namespace stampede
