#pragma once

#include <cstdint>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "batching/background_pool.h"
#include "server/auth/access_control.h"

namespace stampede {

// Tells a connection from all others that are open.
using ConnectionId = uint64_t;

// Where new JWTs wait to be verified. Anyone can send one, so connections take turns, on threads
// that give way to those of known callers. Thread-safe.
class JwtQueue {
 public:
  using Done = absl::AnyInvocable<void(GrantsOrError) &&>;

  static constexpr int kCapacity = 2048;

  // False if the connection has its share of the capacity. Otherwise Verify must follow.
  bool TakePlace(ConnectionId connection);
  // If the token's key is not known, asks its issuer first. The arguments last until `done`.
  void Verify(const AccessControl& access, const Credentials& credentials, ConnectionId connection,
              Done done, bool may_ask = true);

 private:
  void LeavePlace(ConnectionId connection);

  std::mutex mutex_;
  absl::flat_hash_map<ConnectionId, int> places_;
  int total_ = 0;
  BackgroundPool pool_{2};  // Last, so that it ends first.
};

}  // namespace stampede
