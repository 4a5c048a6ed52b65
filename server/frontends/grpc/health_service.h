#pragma once

#include <list>
#include <mutex>

#include "server/frontends/grpc/call.h"

namespace stampede {

// grpc.health.v1.Health, for the server and for the signer. These calls need no identity, and
// gRPC's own service would buffer any number of them. Here a few requests are read at a time, and
// any other call is answered for the whole server on its headers, so nobody can keep a probe out.
// Thread-safe.
class HealthService final : public StreamService {
 public:
  HealthService();

  // The answer from now on, which starts as SERVING.
  void ReportServing(bool serving);

 private:
  class HealthCall;
  // Open calls, oldest first. Past the limit, the oldest is cancelled.
  struct Crowd {
    const size_t limit;
    std::list<HealthCall*> calls;
  };

  std::mutex mutex_;
  bool serving_ = true;
  // By what each can make gRPC hold: a whole request, a receive window, or only its own 20 KiB.
  Crowd reading_{3}, unread_checks_{32}, unread_watches_{8}, read_{8192};
};

}  // namespace stampede
