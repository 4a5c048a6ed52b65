#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "batching/background_pool.h"
#include "client/agent/local_port.h"
#include "client/agent/metrics.h"
#include "client/agent/token_objects.h"
#include "client/library/client.h"

namespace stampede::agent {

// Answers PKCS#11 modules, and logs the cause of each refusal. Thread-safe.
class TokenService {
 public:
  // Both outlive it, and it outlives every link.
  TokenService(Client& client, Metrics& metrics) : client_(client), metrics_(metrics) {}

  // Never blocks.
  void Serve(const std::shared_ptr<ModuleLink>& link, const pkcs11::Request& request);

 private:
  void Find(ModuleLink& link, const std::vector<pkcs11::Attribute>& wanted, absl::Duration timeout);
  // A second old at most, and a millisecond more for each key. While the server is away, the last.
  absl::StatusOr<std::shared_ptr<const TokenObjects>> Objects(absl::Duration timeout);
  Result Verify(const v1::VerifyRequest& request, const std::string& kid, absl::Duration timeout);
  void Answer(ModuleLink& link, pkcs11::Verb verb, Time start, Result result);

  Client& client_;
  Metrics& metrics_;

  std::mutex mutex_;  // Guards the next two, and is held while the server is asked.
  absl::StatusOr<std::shared_ptr<const TokenObjects>> objects_;
  Time objects_expiry_;

  // These may wait for the server. Last, so that they end first.
  BackgroundPool searches_{2}, public_operations_{4};
};

}  // namespace stampede::agent
