#pragma once

#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "base/openssl.h"
#include "base/secret_bytes.h"
#include "rsa/private_key.h"
#include "rsa/pss_restrictions.h"
#include "rsa/public_key.h"

// Conversions between our keys and OpenSSL's.

namespace stampede {

// With `pss`, the result has the PSS OID and those restrictions.
EvpKey ToEvpKey(const PublicKey& key, const std::optional<PssRestrictions>& pss = std::nullopt);
EvpKey ToEvpKey(const PrivateKey& key, const std::optional<PssRestrictions>& pss = std::nullopt);

// INVALID_ARGUMENT, with the cause, unless `key` is an RSA key within the limits. The
// restrictions of a key with the PSS OID are not carried over: ToPssRestrictions gives them.
absl::StatusOr<PublicKey> ToPublicKey(const EVP_PKEY* key);
absl::StatusOr<std::shared_ptr<const PrivateKey>> ToPrivateKey(const EVP_PKEY* key);

// Nothing unless `key` has the PSS OID. INVALID_ARGUMENT if they name a hash that we lack.
absl::StatusOr<std::optional<PssRestrictions>> ToPssRestrictions(const EVP_PKEY* key);

// PKCS#8, as PEM text. Encrypted if there is a passphrase.
SecretBytes ToPem(const PrivateKey& key, const std::optional<PssRestrictions>& pss = std::nullopt,
                  std::optional<ByteView> passphrase = std::nullopt);

}  // namespace stampede
