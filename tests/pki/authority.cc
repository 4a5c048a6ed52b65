#include "tests/pki/authority.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <atomic>
#include <cstdint>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "base/openssl.h"
#include "proto/transport.h"

namespace stampede {
namespace {

// Every test of TLS links this file, and would use OpenSSL before gRPC does.
[[maybe_unused]] const bool kOpenSslKept = (KeepOpenSslAtExit(), true);

struct KeyedCertificate {
  EvpKey key;
  OpenSslPtr<X509, X509_free> certificate;
};

template <class Write>
std::string Pem(Write write) {
  const Bio bio(BIO_new(BIO_s_mem()));
  CHECK_EQ(write(bio.get()), 1);
  char* data = nullptr;
  const size_t size = BIO_get_mem_data(bio.get(), &data);
  return {data, size};
}

std::string CertificatePem(const KeyedCertificate& made) {
  return Pem([&](BIO* bio) { return PEM_write_bio_X509(bio, made.certificate.get()); });
}

void AddAlternativeNames(X509* certificate, const CertificateSpec& spec) {
  const OpenSslPtr<GENERAL_NAMES, GENERAL_NAMES_free> names(GENERAL_NAMES_new());
  const auto add = [&](int type, ASN1_STRING* value) {
    GENERAL_NAME* name = GENERAL_NAME_new();
    GENERAL_NAME_set0_value(name, type, value);
    sk_GENERAL_NAME_push(names.get(), name);
  };
  const auto add_text = [&](int type, const std::string& text) {
    ASN1_STRING* value = ASN1_IA5STRING_new();
    CHECK(ASN1_STRING_set(value, text.data(), static_cast<int>(text.size())));
    add(type, value);
  };
  for (const std::string& uri : spec.uris) add_text(GEN_URI, uri);
  for (const std::string& name : spec.dns_names) add_text(GEN_DNS, name);
  for (const std::string& ip : spec.ip_addresses) add(GEN_IPADD, a2i_IPADDRESS(ip.c_str()));
  if (sk_GENERAL_NAME_num(names.get()) == 0) return;
  CHECK_EQ(X509_add1_ext_i2d(certificate, NID_subject_alt_name, names.get(), 0, 0), 1);
}

void AddExtension(X509* certificate, int kind, const std::string& value) {
  if (value.empty()) return;
  const OpenSslPtr<X509_EXTENSION, X509_EXTENSION_free> extension(
      X509V3_EXT_conf_nid(nullptr, nullptr, kind, value.c_str()));
  CHECK(X509_add_ext(certificate, extension.get(), -1));
}

// Self-signed if `issuer` is null.
KeyedCertificate Make(const CertificateSpec& spec, bool is_ca, const KeyedCertificate* issuer) {
  static std::atomic<uint64_t> serial = 0;
  KeyedCertificate made;
  made.key.reset(spec.key_kind == "ED25519"
                     ? EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519")
                     : EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", spec.key_kind.c_str()));
  made.certificate.reset(X509_new());
  if (issuer == nullptr) issuer = &made;

  X509* certificate = made.certificate.get();
  CHECK(X509_set_version(certificate, X509_VERSION_3));
  CHECK(ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), ++serial));
  CHECK(ASN1_TIME_set(X509_getm_notBefore(certificate), absl::ToTimeT(spec.not_before)));
  CHECK(ASN1_TIME_set(X509_getm_notAfter(certificate), absl::ToTimeT(spec.not_after)));
  CHECK(X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_UTF8,
                                   AsBytes(spec.common_name).data(),
                                   static_cast<int>(spec.common_name.size()), -1, 0));
  CHECK(X509_set_issuer_name(certificate, X509_get_subject_name(issuer->certificate.get())));
  CHECK(X509_set_pubkey(certificate, made.key.get()));
  AddExtension(certificate, NID_basic_constraints, is_ca ? "critical,CA:TRUE" : "CA:FALSE");
  AddExtension(certificate, NID_ext_key_usage, spec.extended_key_usage);
  AddAlternativeNames(certificate, spec);
  CHECK_GT(X509_sign(certificate, issuer->key.get(), EVP_sha256()), 0);
  return made;
}

CertificateSpec AuthoritySpec(const std::string& name) {
  return {.common_name = name, .not_after = absl::Now() + absl::Hours(24 * 365)};
}

}  // namespace

struct TestAuthority::Signer {
  KeyedCertificate own;
  std::string root;
  std::string intermediates;  // From this one up.
};

TestAuthority::TestAuthority(const std::string& name) {
  auto signer = std::make_shared<Signer>();
  signer->own = Make(AuthoritySpec(name), /*is_ca=*/true, nullptr);
  signer->root = CertificatePem(signer->own);
  signer_ = std::move(signer);
}

TestAuthority::TestAuthority(std::shared_ptr<const Signer> signer) : signer_(std::move(signer)) {}

const std::string& TestAuthority::certificate() const { return signer_->root; }

TestAuthority TestAuthority::NewIntermediate(const std::string& name,
                                             const std::string& extended_key_usage) const {
  CertificateSpec spec = AuthoritySpec(name);
  spec.extended_key_usage = extended_key_usage;
  auto signer = std::make_shared<Signer>();
  signer->own = Make(spec, /*is_ca=*/true, &signer_->own);
  signer->root = signer_->root;
  signer->intermediates = CertificatePem(signer->own) + signer_->intermediates;
  return TestAuthority(std::move(signer));
}

TestCertificate TestAuthority::Issue(const CertificateSpec& spec) const {
  const KeyedCertificate made = Make(spec, /*is_ca=*/false, &signer_->own);
  return {.certificate = CertificatePem(made) + signer_->intermediates,
          .key = Pem([&](BIO* bio) {
            return PEM_write_bio_PrivateKey(bio, made.key.get(), nullptr, nullptr, 0, nullptr,
                                            nullptr);
          })};
}

TestCertificate TestAuthority::IssueServer(absl::Time not_after) const {
  return Issue(
      {.dns_names = {"localhost"}, .ip_addresses = {"127.0.0.1", "::1"}, .not_after = not_after});
}

TestCertificate TestAuthority::IssueClient(const std::string& identity,
                                           absl::Time not_after) const {
  CertificateSpec spec = {.not_after = not_after};
  (absl::StrContains(identity, ':') ? spec.uris : spec.dns_names).push_back(identity);
  return Issue(spec);
}

}  // namespace stampede
