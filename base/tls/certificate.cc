#include "base/tls/certificate.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <array>
#include <ctime>

#include "absl/cleanup/cleanup.h"
#include "absl/log/check.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"

namespace stampede {
namespace {

constexpr int kMinSecurityBits = 112;  // OpenSSL's default security level, 2.

absl::Time ToTime(const ASN1_TIME* time, absl::Time if_malformed) {
  std::tm fields = {};
  return ASN1_TIME_to_tm(time, &fields) == 1 ? absl::FromTM(fields, absl::UTCTimeZone())
                                             : if_malformed;
}

std::vector<std::string> AlternativeNames(const X509* certificate, int wanted_type) {
  const OpenSslPtr<GENERAL_NAMES, GENERAL_NAMES_free> names(static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  std::vector<std::string> found;
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    int type = 0;
    const void* value = GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names.get(), i), &type);
    if (type != wanted_type) continue;
    const auto* text = static_cast<const ASN1_STRING*>(value);
    found.emplace_back(AsText(ByteView(ASN1_STRING_get0_data(text), ASN1_STRING_length(text))));
  }
  return found;
}

}  // namespace

absl::StatusOr<std::vector<Certificate>> Certificate::ParseAll(ByteView pem) {
  const absl::Cleanup forget_errors = ERR_clear_error;
  std::vector<Certificate> certificates;
  if (!pem.empty()) {
    const Bio bio = NewReadingBio(pem);
    // The empty passphrase keeps OpenSSL from prompting.
    char passphrase[] = "";
    while (X509* next = PEM_read_bio_X509_AUX(bio.get(), nullptr, nullptr, passphrase)) {
      certificates.emplace_back(next);
    }
    if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
      return absl::InvalidArgumentError("its PEM is damaged or cut short");
    }
  }
  if (!certificates.empty()) return certificates;
  return absl::InvalidArgumentError(
      absl::StrContains(AsText(pem), "PRIVATE KEY-----")
          ? "it holds a private key, not a certificate"
          : "it holds no certificate in PEM; `openssl x509` or `openssl pkcs12` can convert one");
}

std::optional<Certificate> Certificate::FromDer(ByteView der) {
  const uint8_t* next = der.data();
  if (X509* parsed = d2i_X509(nullptr, &next, std::ssize(der))) return Certificate(parsed);
  ERR_clear_error();
  return std::nullopt;
}

absl::Time Certificate::not_before() const {
  return ToTime(X509_get0_notBefore(x509_.get()), absl::InfiniteFuture());
}

absl::Time Certificate::not_after() const {
  return ToTime(X509_get0_notAfter(x509_.get()), absl::InfinitePast());
}

std::vector<std::string> Certificate::uris() const {
  return AlternativeNames(x509_.get(), GEN_URI);
}

std::vector<std::string> Certificate::dns_names() const {
  return AlternativeNames(x509_.get(), GEN_DNS);
}

bool Certificate::IsStrongEnough() const {
  int signature_bits = 0;
  X509_get_signature_info(x509_.get(), nullptr, nullptr, &signature_bits, nullptr);
  const bool self_signed = (X509_get_extension_flags(x509_.get()) & EXFLAG_SS) != 0;
  return EVP_PKEY_get_security_bits(X509_get0_pubkey(x509_.get())) >= kMinSecurityBits &&
         (self_signed || signature_bits >= kMinSecurityBits);
}

bool Certificate::AllowsServers(bool as_issuer) const {
  return X509_check_purpose(x509_.get(), X509_PURPOSE_SSL_SERVER, as_issuer ? 1 : 0) > 0;
}

bool Certificate::IsIssuerOf(const Certificate& other) const {
  return X509_check_issued(x509_.get(), other.x509_.get()) == X509_V_OK;
}

std::string Certificate::KeyKind() const {
  const EVP_PKEY* key = X509_get0_pubkey(x509_.get());
  if (key == nullptr) return "unknown";
  std::array<char, 64> group = {};
  EVP_PKEY_get_group_name(key, group.data(), group.size(), nullptr);
  const char* name = EC_curve_nid2nist(OBJ_sn2nid(group.data()));
  if (name == nullptr) name = EVP_PKEY_get0_type_name(key);
  return name == nullptr ? "unknown" : name;
}

bool Certificate::IsFor(const EVP_PKEY& key) const {
  return X509_check_private_key(x509_.get(), &key) == 1;
}

Bytes Certificate::Der() const { return ToDer(i2d_X509, x509_.get()); }

std::string Certificate::Pem() const {
  const Bio bio = NewWritingBio();
  CHECK(PEM_write_bio_X509(bio.get(), x509_.get()));
  return std::string(Written(bio));
}

std::string Certificate::Fingerprint() const {
  Bytes digest(SHA256_DIGEST_LENGTH);
  CHECK(X509_digest(x509_.get(), EVP_sha256(), digest.data(), nullptr));
  return absl::BytesToHexString(AsText(digest));
}

std::string FormatUtc(absl::Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", time, absl::UTCTimeZone());
}

}  // namespace stampede
