#include "server/core/jwt_queue.h"

#include <utility>

#include "batching/share.h"

namespace stampede {

bool JwtQueue::TakePlace(ConnectionId connection) {
  const std::lock_guard lock(mutex_);
  int& own = places_[connection];
  if (!WithinShare(own, total_, kCapacity, std::ssize(places_))) return false;
  ++own, ++total_;
  return true;
}

void JwtQueue::Run(ConnectionId connection, absl::AnyInvocable<void() &&> verify) {
  pool_.Post(connection, [this, connection, verify = std::move(verify)]() mutable {
    std::move(verify)();
    const std::lock_guard lock(mutex_);
    --total_;
    if (--places_[connection] == 0) places_.erase(connection);
    return false;
  });
}

}  // namespace stampede
