#include "base/tls/tls_files.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <algorithm>
#include <array>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/openssl.h"
#include "base/tls/certificate.h"
#include "base/tls/pem.h"

namespace stampede {
namespace {

absl::Status Fault(std::string_view flag, const std::filesystem::path& file,
                   std::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat(flag, " ", FileFault(file, cause).message()));
}

absl::StatusOr<std::vector<Certificate>> ReadCertificates(const std::filesystem::path& file) {
  const absl::StatusOr<SecretBytes> pem = ReadSmallFile(file);
  if (!pem.ok()) return pem.status();
  return Certificate::ParseAll(TidyPem(AsText(*pem)));
}

absl::StatusOr<std::vector<Certificate>> ReadChain(const std::filesystem::path& file,
                                                   absl::Time now) {
  absl::StatusOr<std::vector<Certificate>> chain = ReadCertificates(file);
  if (!chain.ok()) return chain;
  const Certificate& first = chain->front();
  if (now > first.not_after()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the certificate expired at ", FormatUtc(first.not_after()), "; renew it"));
  }
  if (now < first.not_before()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the certificate is not valid until ", FormatUtc(first.not_before()), "; check the clock"));
  }
  if (!std::ranges::all_of(*chain, &Certificate::IsStrongEnough)) {
    return absl::InvalidArgumentError(
        "a certificate is too weak; TLS needs RSA-2048 or P-256, and SHA-256, or better");
  }
  return chain;
}

// OpenSSL loads a key of any kind and on any curve, and then fails every handshake.
bool SignsHandshakes(const EVP_PKEY& key) {
  if (EVP_PKEY_is_a(&key, "DSA") || EVP_PKEY_is_a(&key, "SM2")) return false;
  if (!EVP_PKEY_is_a(&key, "EC")) return EVP_PKEY_can_sign(&key) == 1;
  std::array<char, 64> name = {};
  EVP_PKEY_get_group_name(&key, name.data(), name.size(), nullptr);
  const int curve = OBJ_sn2nid(name.data());
  return curve == NID_X9_62_prime256v1 || curve == NID_secp384r1 || curve == NID_secp521r1;
}

absl::StatusOr<EvpKey> ReadKey(const std::filesystem::path& file) {
  const absl::StatusOr<SecretBytes> contents = ReadSmallFile(file);
  if (!contents.ok()) return contents.status();
  const SecretBytes pem = TidyPem(AsText(*contents));
  if (pem.empty()) return absl::InvalidArgumentError("it is empty");
  bool encrypted = false;
  pem_password_cb* note_request = [](char* /*buffer*/, int /*size*/, int /*writing*/, void* flag) {
    *static_cast<bool*>(flag) = true;
    return -1;
  };
  EvpKey key(PEM_read_bio_PrivateKey(NewReadingBio(pem).get(), nullptr, note_request, &encrypted));
  if (key != nullptr) {
    if (SignsHandshakes(*key)) return key;
    return absl::InvalidArgumentError(
        "TLS cannot use its curve or its kind; use RSA, P-256, P-384 or P-521");
  }
  if (encrypted) {
    return absl::InvalidArgumentError("the key is encrypted; `openssl pkey` can decrypt it");
  }
  return absl::InvalidArgumentError(
      Certificate::ParseAll(pem).ok()
          ? "it holds a certificate, not a private key"
          : "it holds no whole private key in PEM; `openssl pkey` can convert one");
}

std::string Join(const std::vector<Certificate>& certificates) {
  std::string pem;
  for (const Certificate& certificate : certificates) pem += certificate.Pem();
  return pem;
}

SecretVector<char> KeyPem(const EVP_PKEY& key) {
  const Bio bio(BIO_new(BIO_s_secmem()));
  CHECK(PEM_write_bio_PrivateKey(bio.get(), &key, nullptr, nullptr, 0, nullptr, nullptr));
  SecretVector<char> pem(BIO_ctrl_pending(bio.get()) + 1);
  BIO_read(bio.get(), pem.data(), static_cast<int>(pem.size()));
  return pem;
}

}  // namespace

absl::StatusOr<TlsIdentity> ReadTlsIdentity(const std::filesystem::path& certificate_file,
                                            const std::filesystem::path& key_file, absl::Time now) {
  const absl::Cleanup forget_errors = ERR_clear_error;
  const absl::StatusOr<std::vector<Certificate>> chain = ReadChain(certificate_file, now);
  if (!chain.ok()) return Fault("--tls-cert", certificate_file, chain.status().message());
  const absl::StatusOr<EvpKey> key = ReadKey(key_file);
  if (!key.ok()) return Fault("--tls-key", key_file, key.status().message());
  if (!chain->front().IsFor(**key)) {
    return Fault("--tls-key", key_file,
                 absl::StrCat("the key does not match the first certificate in --tls-cert ",
                              Printable(certificate_file)));
  }
  return TlsIdentity{
      .chain = Join(*chain), .key = KeyPem(**key), .expiry = chain->front().not_after()};
}

absl::StatusOr<std::string> ReadAuthorities(std::string_view flag,
                                            const std::filesystem::path& file) {
  const absl::StatusOr<std::vector<Certificate>> certificates = ReadCertificates(file);
  if (!certificates.ok()) return Fault(flag, file, certificates.status().message());
  return Join(*certificates);
}

}  // namespace stampede
