#pragma once

#include <cstdint>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "batching/background_pool.h"

namespace stampede {

// Tells a connection from all others that are open.
using ConnectionId = uint64_t;

// Where new JWTs wait to be verified. Anyone can send one, so connections take turns, on threads
// that give way to those of known callers. Thread-safe.
class JwtQueue {
 public:
  // Small, since gRPC buffers the start of each waiting call's request.
  static constexpr int kCapacity = 256;

  // False if the connection has its share of the capacity. Otherwise Run must follow.
  bool TakePlace(ConnectionId connection);
  void Run(ConnectionId connection, absl::AnyInvocable<void() &&> verify);

 private:
  std::mutex mutex_;
  absl::flat_hash_map<ConnectionId, int> places_;
  int total_ = 0;
  BackgroundPool pool_{2};  // Last, so that it ends first.
};

}  // namespace stampede
