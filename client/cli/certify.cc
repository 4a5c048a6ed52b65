// OpenSSL cannot sign a certificate with a key that it does not hold. So a throwaway key signs it,
// which sets the algorithm's fields, and the server's signature then takes that one's place.

#include <openssl/pem.h>
#include <openssl/rsa.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/log/check.h"
#include "absl/log/die_if_null.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/openssl.h"
#include "base/quoted.h"
#include "client/cli/commands.h"
#include "client/library/signer.h"
#include "client/wire.h"
#include "rsa/evp_key.h"

namespace stampede {
namespace {

constexpr size_t kMaxCommonName = 64;
constexpr int kSerialBits = 127;
constexpr int kBackdatingSeconds = 300;  // For verifiers whose clocks are behind.

void FreeExtensions(X509_EXTENSIONS* all) { sk_X509_EXTENSION_pop_free(all, X509_EXTENSION_free); }

using Name = OpenSslPtr<X509_NAME, X509_NAME_free>;
using Extensions = OpenSslPtr<X509_EXTENSIONS, FreeExtensions>;
using DigestContext = OpenSslPtr<EVP_MD_CTX, EVP_MD_CTX_free>;

// As in `openssl req -subj`, with no escapes.
absl::StatusOr<Name> ParseSubject(std::string_view subject) {
  Name name(ABSL_DIE_IF_NULL(X509_NAME_new()));
  for (const std::string_view part : absl::StrSplit(subject, '/', absl::SkipEmpty())) {
    const auto [type, value] =
        std::pair<std::string, std::string>(absl::StrSplit(part, absl::MaxSplits('=', 1)));
    if (!subject.starts_with('/') || value.empty() ||
        !X509_NAME_add_entry_by_txt(name.get(), type.c_str(), MBSTRING_UTF8, AsBytes(value).data(),
                                    static_cast<int>(value.size()), -1, 0)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "--subject: ", Quoted(part), " is no valid part of a name such as /O=Example/CN=signer"));
    }
  }
  if (X509_NAME_entry_count(name.get()) > 0) return name;
  return absl::InvalidArgumentError("--subject: it names nothing");
}

// What a request and a certificate share.
class Subject {
 public:
  static absl::StatusOr<Subject> Of(Client& client, const CertifyOptions& options) {
    const absl::StatusOr<Signer> signer = Signer::Pin(client, options.key, options.key_version);
    if (!signer.ok()) return signer.status();
    Subject subject(*signer);
    absl::StatusOr<Name> name =
        ParseSubject(options.subject.value_or("/CN=" + options.key.substr(0, kMaxCommonName)));
    if (!name.ok()) return name.status();
    subject.name = *std::move(name);
    if (subject.key == nullptr) return absl::DataLossError("the server's public key is damaged");
    if (absl::Status status = subject.AddExtensions(options); !status.ok()) return status;
    return subject;
  }

  bool signs() const { return signer_.key().purpose() == v1::PURPOSE_SIGN; }

  // Signs as the key may, but with a throwaway key.
  DigestContext NewStandIn() {
    const auto allows = [&](auto value) { return Allows(signer_.key(), signer_.version(), value); };
    constexpr std::array kHashes = {Hash::kSha256, Hash::kSha384, Hash::kSha512};
    const auto* first = std::ranges::find_if(kHashes, allows);
    const auto pss = ToPssRestrictions(key.get()).value_or(std::nullopt);
    const PssRestrictions limits = pss.value_or(PssRestrictions());
    hash_ = limits.hash.value_or(first == kHashes.end() ? kHashes[0] : *first);

    DigestContext context(ABSL_DIE_IF_NULL(EVP_MD_CTX_new()));
    EVP_PKEY_CTX* scheme = nullptr;
    CHECK(EVP_DigestSignInit_ex(context.get(), &scheme, HashName(hash_), nullptr, nullptr,
                                EvpKey(EVP_RSA_gen(2048)).get(), nullptr));
    if (signs() && (pss || !allows(Padding::kPkcs1v15))) {
      salt_length_ = std::max(DigestSize(hash_), limits.min_salt_length);
      CHECK(EVP_PKEY_CTX_set_rsa_padding(scheme, RSA_PKCS1_PSS_PADDING) > 0 &&
            EVP_PKEY_CTX_set_rsa_pss_saltlen(scheme, static_cast<int>(*salt_length_)) > 0 &&
            EVP_PKEY_CTX_set_rsa_mgf1_md_name(scheme, HashName(limits.Mgf1Hash(hash_)), nullptr) >
                0);
    }
    return context;
  }

  // After the stand-in has signed `signed_part`.
  absl::Status Replace(const ASN1_BIT_STRING* signature, ByteView signed_part) const {
    v1::SignRequest request;
    request.set_padding(salt_length_ ? v1::PADDING_PSS : v1::PADDING_PKCS1_V15);
    request.set_hash(ToProto(hash_));
    if (salt_length_) request.set_salt_length(*salt_length_);
    DigestBuffer buffer;
    request.set_digest(AsText(Digest(hash_, signed_part, buffer)));
    const Result result = signer_.Sign(request);
    if (!result.ok()) return result.status();
    CHECK(ASN1_STRING_set(const_cast<ASN1_BIT_STRING*>(signature), result->bytes.data(),
                          static_cast<int>(result->bytes.size())));
    return absl::OkStatus();
  }

  EvpKey key;
  Name name;
  Extensions extensions{ABSL_DIE_IF_NULL(sk_X509_EXTENSION_new_null())};

 private:
  explicit Subject(Signer signer) : signer_(std::move(signer)) {
    const ByteView der = AsBytes(signer_.version().public_key());
    const uint8_t* next = der.data();
    key.reset(d2i_PUBKEY(nullptr, &next, std::ssize(der)));
  }

  absl::Status AddExtensions(const CertifyOptions& options) {
    const auto add = [&](int type, const std::string& value) {
      X509_EXTENSION* extension = X509V3_EXT_nconf_nid(nullptr, nullptr, type, value.c_str());
      return extension != nullptr && sk_X509_EXTENSION_push(extensions.get(), extension) > 0;
    };
    CHECK(add(NID_basic_constraints, options.is_authority ? "critical,CA:TRUE" : "CA:FALSE"));
    if (options.is_authority)
      CHECK(add(NID_key_usage, "critical,digitalSignature,keyCertSign,cRLSign"));
    if (options.names.empty() || add(NID_subject_alt_name, options.names)) return absl::OkStatus();
    return absl::InvalidArgumentError(
        "--names: expected a list such as DNS:example.org,IP:10.0.0.1");
  }

  Signer signer_;
  Hash hash_ = {};
  std::optional<size_t> salt_length_;  // Set for PSS.
};

void AddIdentifier(X509* certificate, int type, const char* method) {
  X509V3_CTX context = {};
  X509V3_set_ctx(&context, certificate, certificate, nullptr, nullptr, 0);
  const OpenSslPtr<X509_EXTENSION, X509_EXTENSION_free> extension(
      X509V3_EXT_nconf_nid(nullptr, &context, type, method));
  CHECK(extension != nullptr && X509_add_ext(certificate, extension.get(), -1));
}

absl::Status SaltTooLong() {
  return absl::FailedPreconditionError("the key's least salt is too long for a certificate");
}

}  // namespace

absl::Status RunCsr(Client& client, const CertifyOptions& options) {
  absl::StatusOr<Subject> subject = Subject::Of(client, options);
  if (!subject.ok()) return subject.status();
  if (!subject->signs()) {
    return absl::FailedPreconditionError(
        absl::StrCat("key ", options.key,
                     " does not sign, as a request must; use `openssl req -new -key` on its file"));
  }
  const OpenSslPtr<X509_REQ, X509_REQ_free> request(ABSL_DIE_IF_NULL(X509_REQ_new()));
  CHECK(X509_REQ_set_subject_name(request.get(), subject->name.get()) &&
        X509_REQ_set_pubkey(request.get(), subject->key.get()) &&
        X509_REQ_add_extensions(request.get(), subject->extensions.get()));
  if (X509_REQ_sign_ctx(request.get(), subject->NewStandIn().get()) <= 0) return SaltTooLong();
  const ASN1_BIT_STRING* signature = nullptr;
  X509_REQ_get0_signature(request.get(), &signature, nullptr);
  absl::Status status = subject->Replace(signature, ToDer(i2d_re_X509_REQ_tbs, request.get()));
  if (!status.ok()) return status;
  const Bio pem = NewWritingBio();
  CHECK(PEM_write_bio_X509_REQ(pem.get(), request.get()));
  return WriteOutput(options.output, Written(pem), Readers::kAnyone);
}

absl::Status RunCert(Client& client, const CertifyOptions& options) {
  absl::StatusOr<Subject> subject = Subject::Of(client, options);
  if (!subject.ok()) return subject.status();
  const OpenSslPtr<X509, X509_free> owner(ABSL_DIE_IF_NULL(X509_new()));
  X509* certificate = owner.get();
  // A key that may not sign keeps the stand-in's signature, and says so.
  const Name nobody = ParseSubject("/CN=No issuer").value();
  const BigNum serial = NewBigNum();
  CHECK(X509_set_version(certificate, X509_VERSION_3) &&
        BN_rand(serial.get(), kSerialBits, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
        BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)) &&
        X509_set_subject_name(certificate, subject->name.get()) &&
        X509_set_issuer_name(certificate, (subject->signs() ? subject->name : nobody).get()) &&
        X509_gmtime_adj(X509_getm_notBefore(certificate), -kBackdatingSeconds) &&
        X509_time_adj_ex(X509_getm_notAfter(certificate), options.days, 0, nullptr) &&
        X509_set_pubkey(certificate, subject->key.get()));
  const X509_EXTENSIONS* extensions = subject->extensions.get();
  for (int i = 0; i < sk_X509_EXTENSION_num(extensions); ++i) {
    CHECK(X509_add_ext(certificate, sk_X509_EXTENSION_value(extensions, i), -1));
  }
  // Versions share a name, so verifiers tell their certificates apart by these.
  AddIdentifier(certificate, NID_subject_key_identifier, "hash");
  if (subject->signs()) AddIdentifier(certificate, NID_authority_key_identifier, "keyid:always");
  if (X509_sign_ctx(certificate, subject->NewStandIn().get()) <= 0) return SaltTooLong();
  if (subject->signs()) {
    const ASN1_BIT_STRING* signature = nullptr;
    X509_get0_signature(&signature, nullptr, certificate);
    absl::Status status = subject->Replace(signature, ToDer(i2d_re_X509_tbs, certificate));
    if (!status.ok()) return status;
  }
  const Bio pem = NewWritingBio();
  CHECK(PEM_write_bio_X509(pem.get(), certificate));
  return WriteOutput(options.output, Written(pem), Readers::kAnyone);
}

}  // namespace stampede
