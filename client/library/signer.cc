#include "client/library/signer.h"

#include <utility>

#include "client/retry_policy.h"
#include "client/wire.h"

namespace stampede {

absl::StatusOr<Signer> Signer::Pin(Client& client, const std::string& name, uint32_t version) {
  const absl::StatusOr<std::shared_ptr<const v1::Key>> key = client.keys().Get(name, version);
  if (!key.ok()) return key.status();
  const absl::StatusOr<const v1::KeyVersion*> found = FindVersion(**key, version);
  if (!found.ok()) return found.status();
  return Signer(client, *key, **found);
}

Signer::Signer(Client& client, std::shared_ptr<const v1::Key> key, const v1::KeyVersion& version)
    : client_(&client), key_(std::move(key)), version_(&version) {}

Result Signer::Sign(v1::SignRequest request, const CallOptions& options) const {
  Address(request);
  return Observed(client_->Sign(request, options));
}

void Signer::Sign(v1::SignRequest request, Callback done, const CallOptions& options) const {
  Address(request);
  client_->Sign(
      request,
      [signer = *this, done = std::move(done)](Result result) mutable {
        std::move(done)(signer.Observed(std::move(result)));
      },
      options);
}

void Signer::Address(v1::SignRequest& request) const {
  request.set_key(key_->name());
  request.set_key_version(version_->version());
  request.set_kid(version_->kid());
}

Result Signer::Observed(Result result) const {
  if (!result.ok() &&
      (IsMiss(result.status()) || ErrorReason(result.status()) == "VERSION_DISABLED")) {
    client_->keys().Forget(key_->name());
  }
  return result;
}

}  // namespace stampede
