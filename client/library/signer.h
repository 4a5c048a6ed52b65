#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "client/library/client.h"

namespace stampede {

// One version of a key. Each request carries the version and its kid, so a signature is this kid's
// or there is none. To follow the primary, call Pin for each token: the client caches the answer,
// and drops it when a signature shows it to be out of date. Immutable, and cheap to copy.
class Signer {
 public:
  // Version 0 pins the present primary. May block. `client` outlives the signer.
  static absl::StatusOr<Signer> Pin(Client& client, const std::string& name, uint32_t version = 0);

  const v1::Key& key() const { return *key_; }
  // Has the number, the kid, the SubjectPublicKeyInfo and the JWK.
  const v1::KeyVersion& version() const { return *version_; }

  // As the client's. These fill in `key`, `key_version` and `kid`.
  Result Sign(v1::SignRequest request, const CallOptions& options = {}) const;
  void Sign(v1::SignRequest request, Callback done, const CallOptions& options = {}) const;

 private:
  Signer(Client& client, std::shared_ptr<const v1::Key> key, const v1::KeyVersion& version);

  void Address(v1::SignRequest& request) const;
  Result Observed(Result result) const;

  Client* client_;
  std::shared_ptr<const v1::Key> key_;
  const v1::KeyVersion* version_;  // Within `key_`.
};

}  // namespace stampede
