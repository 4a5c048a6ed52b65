#include "client/agent/token_objects.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/openssl.h"
#include "base/tls/certificate.h"
#include "client/pkcs11/wire.h"
#include "client/wire.h"
#include "rsa/public_key_encoding.h"

namespace stampede::agent {
namespace {

using pkcs11::Attribute;
using pkcs11::Object;
using Attributes = std::vector<Attribute>;

Attribute Number(CK_ATTRIBUTE_TYPE type, CK_ULONG value) {
  return {type, std::string(pkcs11::BytesOf(value))};
}
Attribute Flag(CK_ATTRIBUTE_TYPE type, bool value) { return {type, {value ? '\1' : '\0'}}; }
Attribute Binary(CK_ATTRIBUTE_TYPE type, ByteView value) {
  return {type, std::string(AsText(value))};
}

Attributes With(Attributes first, std::initializer_list<Attribute> more) {
  first.insert(first.end(), more);
  return first;
}

// Programs store it, so it never changes.
std::string IdOf(std::string_view identity) {
  constexpr size_t kIdSize = 20;
  DigestBuffer buffer;
  return std::string(AsText(Digest(Hash::kSha256, AsBytes(identity), buffer).first(kIdSize)));
}

Attribute AllowedMechanisms(const v1::Key& key, const v1::KeyVersion& version,
                            const std::optional<PssRestrictions>& pss) {
  Attribute all = {CKA_ALLOWED_MECHANISMS};
  const auto add = [&](Padding padding, CK_MECHANISM_TYPE mechanism) {
    if (Allows(key, version, padding) && (!pss || padding == Padding::kPss)) {
      all.value += pkcs11::BytesOf(mechanism);
    }
  };
  add(Padding::kPkcs1v15, CKM_RSA_PKCS);
  add(Padding::kPss, CKM_RSA_PKCS_PSS);
  add(Padding::kOaep, CKM_RSA_PKCS_OAEP);
  for (const Hash hash : kAllHashes) {
    if (key.purpose() != v1::PURPOSE_SIGN || !Allows(key, version, hash) ||
        (pss && pss->hash.value_or(hash) != hash)) {
      continue;
    }
    add(Padding::kPkcs1v15, pkcs11::kHashes[static_cast<size_t>(hash)].pkcs1v15);
    add(Padding::kPss, pkcs11::kHashes[static_cast<size_t>(hash)].pss);
  }
  return all;
}

Object CertificateObject(const Certificate& certificate, bool is_issuer, const Attributes& common) {
  constexpr CK_ULONG kTokensUser = 1, kAuthority = 2;
  const X509* x509 = certificate.x509();
  return {
      .attributes = With(
          common, {Number(CKA_CLASS, CKO_CERTIFICATE), Number(CKA_CERTIFICATE_TYPE, CKC_X_509),
                   Number(CKA_CERTIFICATE_CATEGORY, is_issuer ? kAuthority : kTokensUser),
                   Flag(CKA_TRUSTED, false),
                   Binary(CKA_ISSUER, ToDer(i2d_X509_NAME, X509_get_issuer_name(x509))),
                   Binary(CKA_SERIAL_NUMBER, ToDer(i2d_ASN1_INTEGER, X509_get0_serialNumber(x509))),
                   Binary(CKA_VALUE, certificate.Der())})};
}

}  // namespace

TokenObjects::TokenObjects(std::vector<v1::Key> keys) : keys_(std::move(keys)) {
  std::set<std::string_view> issuers;
  for (const v1::Key& key : keys_) {
    for (const v1::KeyVersion& version : key.versions()) {
      if (version.state() != v1::KEY_STATE_ENABLED) continue;
      const auto& chain = version.certificates();
      const auto add = [&](const std::string& label, bool hidden) {
        entries_.push_back({label,
                            IdOf(absl::StrCat(label, " ", version.version(), " ", version.kid())),
                            hidden, &key, &version, chain.empty() ? nullptr : &chain[0]});
      };
      add(key.name(), version.version() != key.primary_version());
      add(absl::StrCat(key.name(), ".v", version.version()), false);
      for (int i = 1; i < chain.size(); ++i) {
        if (!issuers.insert(chain[i]).second) continue;
        const std::string id = IdOf(chain[i]);
        entries_.push_back({.label = "issuer " + absl::BytesToHexString(id.substr(0, 8)),
                            .id = id,
                            .certificate = &chain[i]});
      }
    }
  }
}

std::vector<Object> TokenObjects::Find(const Attributes& wanted) const {
  const auto admits = [&](CK_ATTRIBUTE_TYPE type, std::string_view value) {
    return std::ranges::all_of(
        wanted, [&](const Attribute& one) { return one.type != type || one.value == value; });
  };
  const bool by_id = !ValueOf(wanted, CKA_ID).empty();
  const bool wants_keys = admits(CKA_CLASS, pkcs11::BytesOf(CKO_PRIVATE_KEY)) ||
                          admits(CKA_CLASS, pkcs11::BytesOf(CKO_PUBLIC_KEY));
  std::vector<Object> found;
  for (const Entry& entry : entries_) {
    if ((entry.hidden && !by_id) || !admits(CKA_LABEL, entry.label) || !admits(CKA_ID, entry.id))
      continue;
    std::optional<Certificate> certificate;
    if (entry.certificate != nullptr)
      certificate = Certificate::FromDer(AsBytes(*entry.certificate));
    const Bytes subject =
        certificate ? ToDer(i2d_X509_NAME, X509_get_subject_name(certificate->x509())) : Bytes();
    const Attributes common = {{CKA_LABEL, entry.label},
                               {CKA_ID, entry.id},
                               Binary(CKA_SUBJECT, subject),
                               {CKA_START_DATE},
                               {CKA_END_DATE},
                               Flag(CKA_TOKEN, true),
                               Flag(CKA_PRIVATE, false),
                               Flag(CKA_MODIFIABLE, false),
                               Flag(CKA_COPYABLE, false),
                               Flag(CKA_DESTROYABLE, false)};
    if (entry.key != nullptr && wants_keys) AddKeys(entry, common, found);
    if (certificate) found.push_back(CertificateObject(*certificate, entry.key == nullptr, common));
  }
  std::erase_if(found, [&](const Object& object) {
    return std::ranges::any_of(wanted, [&](const Attribute& one) {
      return std::ranges::count(object.attributes, one) == 0;
    });
  });
  return found;
}

void TokenObjects::AddKeys(const Entry& entry, const Attributes& common,
                           std::vector<Object>& objects) {
  const v1::KeyVersion& version = *entry.version;
  std::optional<PssRestrictions> pss;
  const auto public_key = FromSubjectPublicKeyInfo(AsBytes(version.public_key()), &pss);
  if (!public_key.ok()) return;
  const Attributes shared =
      With(common, {Number(CKA_KEY_TYPE, CKK_RSA),
                    Binary(CKA_MODULUS, public_key->modulus()),
                    Binary(CKA_PUBLIC_EXPONENT,
                           WithoutLeadingZeros(BigEndian<uint64_t>(public_key->exponent()))),
                    Number(CKA_MODULUS_BITS, public_key->bits()),
                    {CKA_PUBLIC_KEY_INFO, version.public_key()},
                    AllowedMechanisms(*entry.key, version, pss),
                    Flag(CKA_DERIVE, false),
                    Flag(CKA_LOCAL, false),
                    Number(CKA_KEY_GEN_MECHANISM, CK_UNAVAILABLE_INFORMATION)});
  const auto add = [&](std::initializer_list<Attribute> own) {
    objects.push_back(
        {{entry.key->name(), version.version(), version.kid()},
         pss && pss->mgf1_hash ? static_cast<uint8_t>(*pss->mgf1_hash) : pkcs11::kNoHash,
         With(shared, own)});
  };
  const bool signs = entry.key->purpose() == v1::PURPOSE_SIGN;
  const bool decrypts = entry.key->purpose() == v1::PURPOSE_DECRYPT;
  // The key has been a file, so it has not always been sensitive.
  if (!version.retired()) {
    add({Number(CKA_CLASS, CKO_PRIVATE_KEY), Flag(CKA_SIGN, signs), Flag(CKA_DECRYPT, decrypts),
         Flag(CKA_SIGN_RECOVER, false), Flag(CKA_UNWRAP, false), Flag(CKA_SENSITIVE, true),
         Flag(CKA_EXTRACTABLE, false), Flag(CKA_ALWAYS_SENSITIVE, false),
         Flag(CKA_NEVER_EXTRACTABLE, false), Flag(CKA_ALWAYS_AUTHENTICATE, false),
         Flag(CKA_WRAP_WITH_TRUSTED, false)});
  }
  add({Number(CKA_CLASS, CKO_PUBLIC_KEY), Flag(CKA_VERIFY, signs), Flag(CKA_ENCRYPT, decrypts),
       Flag(CKA_VERIFY_RECOVER, false), Flag(CKA_WRAP, false), Flag(CKA_TRUSTED, false)});
}

}  // namespace stampede::agent
