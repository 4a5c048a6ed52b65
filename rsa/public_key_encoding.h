#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "base/secret_bytes.h"
#include "rsa/pss_restrictions.h"
#include "rsa/public_key.h"

namespace stampede {

// A DER SubjectPublicKeyInfo. With `pss` it has the PSS OID and those restrictions, as the key's
// certificates do.
Bytes ToSubjectPublicKeyInfo(const PublicKey& key,
                             const std::optional<PssRestrictions>& pss = std::nullopt);
std::string ToPublicPem(ByteView subject_public_key_info);
// INVALID_ARGUMENT unless `der` holds an RSA key within the limits. Sets `pss`, if it is given.
absl::StatusOr<PublicKey> FromSubjectPublicKeyInfo(ByteView der,
                                                   std::optional<PssRestrictions>* pss = nullptr);

// A JSON Web Key (RFC 7517) with the members e, kid, kty and n.
std::string ToJwk(const PublicKey& key);

// The `kid`: the JWK's SHA-256 thumbprint (RFC 7638), in base64url.
std::string KeyId(const PublicKey& key);

}  // namespace stampede
