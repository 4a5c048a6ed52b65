#pragma once

#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "base/secret_bytes.h"
#include "rsa/private_key.h"
#include "rsa/pss_restrictions.h"

namespace stampede {

struct KeyFile {
  std::shared_ptr<const PrivateKey> key;
  std::optional<PssRestrictions> pss;  // Set if it has the PSS OID.
};

// The one private key in a file's contents: PKCS#1 or PKCS#8, as DER or as PEM, which may have
// certificates and text around it; PKCS#12; or a JWK. Never prompts. With no passphrase, it tries
// the empty one. INVALID_ARGUMENT gives the cause and the remedy, and quotes nothing from the file.
absl::StatusOr<KeyFile> ParseKeyFile(ByteView contents, std::optional<ByteView> passphrase = {});

// The passphrase in a file's contents: all but a byte-order mark and one final LF or CRLF.
absl::StatusOr<SecretBytes> ParsePassphraseFile(ByteView contents);

}  // namespace stampede
