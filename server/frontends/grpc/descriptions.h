#pragma once

#include "absl/status/status.h"
#include "batching/dispatcher.h"
#include "batching/engine_set.h"
#include "server/core/gate.h"
#include "server/core/key_set.h"
#include "stampede/v1/signer.pb.h"

// The public side of the keys and of the server. Errors are for the caller.
namespace stampede {

// Who asks, and what there is to tell of.
struct Inquiry {
  const Gate& gate;
  const Caller& caller;
  const KeySet& keys;
  const EngineSet& engines;
  const Dispatcher& dispatcher;
};

absl::Status Describe(const Inquiry& inquiry, const v1::GetKeyRequest& request,
                      v1::GetKeyResponse& response);

// Shows only the keys that the caller may get, and no sign of the others.
// A page's token is the name of its last key, so it stays good across reloads and replicas.
absl::Status Describe(const Inquiry& inquiry, const v1::ListKeysRequest& request,
                      v1::ListKeysResponse& response);

absl::Status Describe(const Inquiry& inquiry, const v1::GetServerInfoRequest& request,
                      v1::GetServerInfoResponse& response);

}  // namespace stampede
