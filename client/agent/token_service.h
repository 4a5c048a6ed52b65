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
  // Runs `task`, which may wait for the server, unless the module hangs up first.
  void InBackground(const std::shared_ptr<ModuleLink>& link, absl::AnyInvocable<void()> task);
  void Find(ModuleLink& link, const std::vector<pkcs11::Attribute>& wanted, absl::Duration timeout);
  // A second old at most, or ten times what it took to make. While the server is away, the last.
  absl::StatusOr<std::shared_ptr<const TokenObjects>> Objects(absl::Duration timeout);
  Result Verify(const v1::VerifyRequest& request, const std::string& kid);
  void Answer(ModuleLink& link, pkcs11::Verb verb, Time start, Result result);

  Client& client_;
  Metrics& metrics_;

  std::mutex mutex_;  // Guards the next two, and is held while the server is asked.
  absl::StatusOr<std::shared_ptr<const TokenObjects>> objects_;
  Time objects_expiry_;

  BackgroundPool background_{4};  // Last, so that it ends first.
};

}  // namespace stampede::agent
