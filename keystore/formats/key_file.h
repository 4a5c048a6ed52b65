#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "base/secret_bytes.h"
#include "keystore/formats/key_marks.h"
#include "rsa/private_key.h"
#include "rsa/pss_restrictions.h"

// Nothing here prompts. With no passphrase, the empty one is tried. INVALID_ARGUMENT gives the
// cause and the remedy, and quotes nothing from the file.

namespace stampede {

struct KeyFile {
  std::shared_ptr<const PrivateKey> key;
  std::optional<PssRestrictions> pss;  // Set if it has the PSS OID.
  KeyMarks marks;
  std::vector<Bytes> certificates;       // Whichever it holds, in DER.
  std::optional<PublicKey> public_half;  // In place of `key`.
};

// The one private key in a file's contents, however spelled: PKCS#1 or PKCS#8, as DER or as PEM,
// which may have certificates and text around it; PKCS#12; or a JWK.
absl::StatusOr<KeyFile> ParseKeyFile(ByteView contents, std::optional<ByteView> passphrase = {});

// A SubjectPublicKeyInfo, as PEM or DER, with any certificates. Nothing if it holds none.
std::optional<KeyFile> ParsePublicKeyFile(ByteView contents);

// As ParseKeyFile, or the key in another program's container: OpenSSH's, a Google service account's
// or .NET's XML.
absl::StatusOr<KeyFile> ImportKeyFile(ByteView contents, std::optional<ByteView> passphrase = {});

// PKCS#8 as PEM, between the lines of its marks and its chain of certificates. Encrypted if there
// is a passphrase.
SecretBytes FormatKeyFile(const KeyFile& file, std::optional<ByteView> passphrase = {});

// The passphrase in a file's contents: all but a byte-order mark and one final LF or CRLF.
absl::StatusOr<SecretBytes> ParsePassphraseFile(ByteView contents);

}  // namespace stampede
