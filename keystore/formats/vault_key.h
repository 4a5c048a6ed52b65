#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "base/secret_bytes.h"
#include "rsa/private_key.h"

namespace stampede {

// A key with all its versions.
struct KeyHistory {
  std::map<uint32_t, std::shared_ptr<const PrivateKey>> versions;  // The last is the primary.
  std::vector<uint32_t> disabled;                                  // Ascending.
};

// What Vault's Transit engine gives for `export` or `backup` of an RSA key: the whole answer as
// JSON, its `data`, or the backup alone. Nothing if `contents` is none of them. Versions that Vault
// had archived are disabled. INVALID_ARGUMENT gives the cause and the remedy.
std::optional<absl::StatusOr<KeyHistory>> ParseVaultKey(ByteView contents);

}  // namespace stampede
