#pragma once

#include <openssl/x509.h>

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/openssl.h"
#include "base/secret_bytes.h"

namespace stampede {

// An X.509 certificate. Nothing here verifies it.
class Certificate {
 public:
  // Every certificate in `pem`, of which there is at least one, ignoring whatever else it holds.
  // INVALID_ARGUMENT says what it holds instead.
  static absl::StatusOr<std::vector<Certificate>> ParseAll(ByteView pem);
  // Nothing unless `der` starts with one.
  static std::optional<Certificate> FromDer(ByteView der);
  explicit Certificate(X509* owned) : x509_(owned) {}

  X509* x509() const { return x509_.get(); }
  absl::Time not_before() const;
  absl::Time not_after() const;
  // Subject alternative names, byte for byte.
  std::vector<std::string> uris() const;
  std::vector<std::string> dns_names() const;

  // Whether its key and its issuer's hash are as strong as OpenSSL's handshakes demand.
  bool IsStrongEnough() const;
  // Whether its key usages let it be a TLS server's, or with `as_issuer`, vouch for one.
  bool AllowsServers(bool as_issuer) const;
  bool IsIssuerOf(const Certificate& other) const;
  // Such as RSA, P-256 or ED25519.
  std::string KeyKind() const;
  bool IsFor(const EVP_PKEY& key) const;

  Bytes Der() const;
  std::string Pem() const;
  // Its SHA-256, in hexadecimal.
  std::string Fingerprint() const;

 private:
  OpenSslPtr<X509, X509_free> x509_;
};

// As in messages: 2030-01-02T03:04:05Z.
std::string FormatUtc(absl::Time time);

}  // namespace stampede
