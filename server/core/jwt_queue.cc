#include "server/core/jwt_queue.h"

#include <memory>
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

void JwtQueue::LeavePlace(ConnectionId connection) {
  const std::lock_guard lock(mutex_);
  --total_;
  if (--places_[connection] == 0) places_.erase(connection);
}

void JwtQueue::Verify(const AccessControl& access, const Credentials& credentials,
                      ConnectionId connection, Done done, bool may_ask) {
  pool_.Post(connection, [=, this, &access, &credentials, done = std::move(done)]() mutable {
    if (const auto issuer = may_ask ? access.IssuerToAsk(credentials) : nullptr) {
      issuer->AfterNextReading([=, this, &access, &credentials, done = std::move(done)]() mutable {
        Verify(access, credentials, connection, std::move(done), /*may_ask=*/false);
      });
      return false;
    }
    GrantsOrError grants = access.Authenticate(credentials, absl::Now());
    LeavePlace(connection);
    std::move(done)(std::move(grants));
    return false;
  });
}

}  // namespace stampede
