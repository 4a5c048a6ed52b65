#include "keystore/formats/unlocker.h"

#include <openssl/pem.h>

#include <limits>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"

namespace stampede {
namespace {

// Costs are doubles, so that no product of a file's numbers can overflow.
constexpr double kUnbounded = std::numeric_limits<double>::infinity();

double Count(const ASN1_INTEGER* number) {
  if (number == nullptr) return 1;
  int64_t count = 0;
  return ASN1_INTEGER_get_int64(&count, number) && count > 0 ? static_cast<double>(count)
                                                             : kUnbounded;
}

template <auto Free, class T, class Size>
OpenSslPtr<T, Free> Parameters(T* (*d2i)(T**, const uint8_t**, Size), const X509_ALGOR* algorithm) {
  const ASN1_TYPE* parameters = algorithm->parameter;
  if (parameters == nullptr || parameters->type != V_ASN1_SEQUENCE) return nullptr;
  const ASN1_STRING* der = parameters->value.sequence;
  return Decode<Free>(d2i, ByteView(ASN1_STRING_get0_data(der), ASN1_STRING_length(der)));
}

double KdfIterations(const X509_ALGOR* kdf) {
  if (OBJ_obj2nid(kdf->algorithm) == NID_id_scrypt) {
    const auto scrypt = Parameters<SCRYPT_PARAMS_free>(d2i_SCRYPT_PARAMS, kdf);
    if (scrypt == nullptr) return kUnbounded;
    return Count(scrypt->costParameter) * Count(scrypt->blockSize) *
           Count(scrypt->parallelizationParameter);
  }
  const auto pbkdf2 = Parameters<PBKDF2PARAM_free>(d2i_PBKDF2PARAM, kdf);
  return pbkdf2 == nullptr ? kUnbounded : Count(pbkdf2->iter);
}

// Of an encryption scheme, or of PBMAC1, whose parameters have the shape of PBES2's.
double Iterations(const X509_ALGOR* scheme) {
  if (const int type = OBJ_obj2nid(scheme->algorithm); type == NID_pbes2 || type == NID_pbmac1) {
    const auto parts = Parameters<PBE2PARAM_free>(d2i_PBE2PARAM, scheme);
    return parts == nullptr ? kUnbounded : KdfIterations(parts->keyfunc);
  }
  const auto simple = Parameters<PBEPARAM_free>(d2i_PBEPARAM, scheme);
  return simple == nullptr ? kUnbounded : Count(simple->iter);
}

absl::Status Damaged() {
  return absl::InvalidArgumentError("its PKCS#12 structure is damaged; export it again");
}

}  // namespace

Unlocker::Unlocker(std::optional<ByteView> passphrase)
    : has_passphrase_(passphrase.has_value()),
      passphrase_(passphrase && !passphrase->empty() ? AsText(*passphrase) : "") {}

absl::Status Unlocker::WrongPassphrase() const {
  return absl::InvalidArgumentError(
      has_passphrase_
          ? "the passphrase is wrong, or the file is damaged; check the passphrase's file, "
            "in which all but one final newline counts"
          : "it needs a passphrase; put that in a file, and name the file as "
            "passphrase_file in the key's policy, or as --passphrase-file to import it");
}

absl::Status Unlocker::Spend(double iterations) {
  iterations_ += iterations;
  if (iterations_ <= kMaxKdfIterations) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("its encryption is damaged, or asks for more than ", kMaxKdfIterations,
                   " iterations; export it again with fewer"));
}

SecretBytes Unlocker::OpenPem(ByteView pem) {
  const auto supply = [](char* buffer, int capacity, int /*writing*/, void* context) {
    Unlocker& self = *static_cast<Unlocker*>(context);
    self.opened_pem_ = true;
    return static_cast<int>(self.passphrase_.copy(buffer, capacity));
  };
  uint8_t* der = nullptr;
  int64_t der_size = 0;
  if (!PEM_bytes_read_bio_secmem(&der, &der_size, nullptr, PEM_STRING_EVP_PKEY,
                                 NewReadingBio(pem).get(), supply, this)) {
    return {};
  }
  SecretBytes result(der, der + der_size);
  OPENSSL_secure_clear_free(der, der_size);
  return result;
}

absl::StatusOr<Pkcs8> Unlocker::OpenPkcs8(const X509_SIG* sealed) {
  const X509_ALGOR* scheme = nullptr;
  X509_SIG_get0(sealed, &scheme, nullptr);
  if (absl::Status status = Spend(Iterations(scheme)); !status.ok()) return status;
  Pkcs8 key(PKCS8_decrypt(sealed, passphrase_.data(), static_cast<int>(passphrase_.size())));
  if (key == nullptr) return WrongPassphrase();
  return key;
}

absl::Status Unlocker::CheckMac(PKCS12* bundle) {
  if (!PKCS12_mac_present(bundle)) return absl::OkStatus();
  const X509_ALGOR* algorithm = nullptr;
  const ASN1_INTEGER* count = nullptr;
  PKCS12_get0_mac(nullptr, &algorithm, nullptr, &count, bundle);
  const double iterations =
      OBJ_obj2nid(algorithm->algorithm) == NID_pbmac1 ? Iterations(algorithm) : Count(count);

  // A bundle exported with no passphrase has either a null one or an empty one, and they differ. It
  // may also lie beside versions that have a passphrase.
  for (const std::string_view candidate : {passphrase_, std::string_view(), std::string_view("")}) {
    if (absl::Status status = Spend(iterations); !status.ok()) return status;
    if (PKCS12_verify_mac(bundle, candidate.data(), static_cast<int>(candidate.size()))) {
      passphrase_ = candidate;
      return absl::OkStatus();
    }
  }
  return WrongPassphrase();
}

// NOLINTNEXTLINE(misc-no-recursion): OpenSSL has bounded the nesting.
absl::Status Unlocker::OpenBags(const STACK_OF(PKCS12_SAFEBAG) * bags, std::vector<Pkcs8>& keys) {
  for (int i = 0; i < sk_PKCS12_SAFEBAG_num(bags); ++i) {
    const PKCS12_SAFEBAG* bag = sk_PKCS12_SAFEBAG_value(bags, i);
    if (const PKCS8_PRIV_KEY_INFO* plain = PKCS12_SAFEBAG_get0_p8inf(bag)) {
      keys.emplace_back(static_cast<PKCS8_PRIV_KEY_INFO*>(
          ASN1_item_dup(ASN1_ITEM_rptr(PKCS8_PRIV_KEY_INFO), plain)));
      if (keys.back() == nullptr) return Damaged();
    } else if (const X509_SIG* sealed = PKCS12_SAFEBAG_get0_pkcs8(bag)) {
      absl::StatusOr<Pkcs8> key = OpenPkcs8(sealed);
      if (!key.ok()) return key.status();
      keys.push_back(*std::move(key));
    } else if (const OpenSslPtr<X509, X509_free> certificate{PKCS12_SAFEBAG_get1_cert(bag)}) {
      certificates_.push_back(ToDer(i2d_X509, certificate.get()));
    } else if (const auto* inner = PKCS12_SAFEBAG_get0_safes(bag)) {
      if (absl::Status status = OpenBags(inner, keys); !status.ok()) return status;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Pkcs8>> Unlocker::OpenPkcs12(PKCS12* bundle) {
  if (absl::Status status = CheckMac(bundle); !status.ok()) return status;
  STACK_OF(PKCS7)* const safes = PKCS12_unpack_authsafes(bundle);
  if (safes == nullptr) return Damaged();
  const absl::Cleanup free_safes = [safes] { sk_PKCS7_pop_free(safes, PKCS7_free); };

  std::vector<Pkcs8> keys;
  for (int i = 0; i < sk_PKCS7_num(safes); ++i) {
    PKCS7* const safe = sk_PKCS7_value(safes, i);
    STACK_OF(PKCS12_SAFEBAG)* bags = nullptr;
    const absl::Cleanup free_bags = [&] { sk_PKCS12_SAFEBAG_pop_free(bags, PKCS12_SAFEBAG_free); };
    if (PKCS7_type_is_encrypted(safe) && safe->d.encrypted != nullptr) {
      absl::Status status = Spend(Iterations(safe->d.encrypted->enc_data->algorithm));
      if (!status.ok()) return status;
      bags =
          PKCS12_unpack_p7encdata(safe, passphrase_.data(), static_cast<int>(passphrase_.size()));
      if (bags == nullptr) return WrongPassphrase();
    } else {
      bags = PKCS12_unpack_p7data(safe);
      if (bags == nullptr) return Damaged();
    }
    if (absl::Status status = OpenBags(bags, keys); !status.ok()) return status;
  }
  return keys;
}

}  // namespace stampede
