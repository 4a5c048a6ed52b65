// What needs only a public key runs in this process, under the rules and with the errors of the
// RPCs of the same names. These block only while `keys` must ask.
#pragma once

#include "client/library/call.h"
#include "client/library/key_cache.h"
#include "stampede/v1/signer.pb.h"

namespace stampede {

Result VerifyLocally(KeyCache& keys, const v1::VerifyRequest& request,
                     std::optional<absl::Duration> timeout);
Result EncryptLocally(KeyCache& keys, const v1::EncryptRequest& request,
                      std::optional<absl::Duration> timeout);

}  // namespace stampede
