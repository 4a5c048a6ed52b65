#pragma once

#include <openssl/pkcs12.h>
#include <openssl/x509.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/openssl.h"
#include "base/secret_bytes.h"

namespace stampede {

using Pkcs8 = OpenSslPtr<PKCS8_PRIV_KEY_INFO, PKCS8_PRIV_KEY_INFO_free>;

// Calls one of OpenSSL's d2i functions. Null if `der` does not start with such an object.
template <auto Free, class T, class Size>
OpenSslPtr<T, Free> Decode(T* (*d2i)(T**, const uint8_t**, Size), ByteView der) {
  const uint8_t* next = der.data();
  return OpenSslPtr<T, Free>(d2i(nullptr, &next, static_cast<Size>(der.size())));
}

// A file chooses how long its passphrase takes to stretch, and other keys wait meanwhile. This is
// a few seconds' work, and holds the 600,000 iterations that OWASP advises several times over.
inline constexpr int64_t kMaxKdfIterations = 5'000'000;

// Opens the encrypted parts of one file, within kMaxKdfIterations for all of them. OpenSSL's store
// would open them too, but with no bound. Errors are INVALID_ARGUMENT, with the cause and remedy.
class Unlocker {
 public:
  // `passphrase` outlives the unlocker. With none, it tries the empty one.
  explicit Unlocker(std::optional<ByteView> passphrase);

  // The DER in the first private key block, decrypted if its headers say so. Empty on failure.
  SecretBytes OpenPem(ByteView pem);
  // Whether OpenPem met such headers.
  bool opened_pem() const { return opened_pem_; }

  absl::StatusOr<Pkcs8> OpenPkcs8(const X509_SIG* sealed);
  // Checks the bundle's MAC, if it has one, and gives all its private keys.
  absl::StatusOr<std::vector<Pkcs8>> OpenPkcs12(PKCS12* bundle);
  // Those that OpenPkcs12 met, in DER.
  const std::vector<Bytes>& certificates() const { return certificates_; }

  absl::Status WrongPassphrase() const;

 private:
  absl::Status Spend(double iterations);
  absl::Status CheckMac(PKCS12* bundle);
  absl::Status OpenBags(const STACK_OF(PKCS12_SAFEBAG) * bags, std::vector<Pkcs8>& keys);

  bool has_passphrase_;
  std::string_view passphrase_;
  bool opened_pem_ = false;
  double iterations_ = 0;
  std::vector<Bytes> certificates_;
};

}  // namespace stampede
