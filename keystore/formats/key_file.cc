#include "keystore/formats/key_file.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/provider.h>
#include <openssl/x509.h>

#include <array>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/log/check.h"
#include "absl/log/die_if_null.h"
#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/openssl.h"
#include "base/tls/certificate.h"
#include "base/tls/pem.h"
#include "base/utf8.h"
#include "keystore/formats/certificates.h"
#include "keystore/formats/dotnet_xml.h"
#include "keystore/formats/jwk.h"
#include "keystore/formats/openssh.h"
#include "keystore/formats/spelling.h"
#include "keystore/formats/unlocker.h"
#include "rsa/evp_key.h"
#include "rsa/public_key_encoding.h"

namespace stampede {
namespace {

constexpr std::string_view kPemBegin = "-----BEGIN ";
constexpr int kMaxDerObjects = 32;
constexpr size_t kMaxPassphraseSize = PEM_BUFSIZE;

// What a file with no key that we can read may be instead, known by a mark. The first match wins.
struct Lookalike {
  std::string_view mark;
  std::string_view refusal;
};
constexpr std::string_view kCertificate =
    "a certificate, with no private key; use the private key's file, and beside it name this one "
    "NAME.crt";
constexpr std::string_view kPublicKey =
    "a public key; use the private key's file, unless the policy retires this version";
constexpr std::array<Lookalike, 9> kLookalikes = {{
    {"PuTTY-User-Key-File",
     "a PuTTY key; convert it with: puttygen FILE -O private-openssh -o NEW"},
    {"BEGIN PGP", "an OpenPGP key; export it as PKCS#8"},
    {"BEGIN DSA PRIVATE KEY", "not an RSA key: its type is DSA; use an RSA key"},
    {"BEGIN RSA-PSS PRIVATE KEY",
     "an RSA-PSS key in the traditional form, which drops its restrictions; export it as PKCS#8"},
    {"PRIVATE KEY-----", "its private key is damaged or truncated; copy it again"},
    {"ssh-rsa AAAA", "an OpenSSH public key; use the private key"},
    {"BEGIN CERTIFICATE", kCertificate},
    {"PUBLIC KEY-----", kPublicKey},
    {"\"kty\"", "a JWK that is damaged, or has text around it; keep only its JSON object"},
}};

absl::Status SeveralKeys() {
  return absl::InvalidArgumentError("it holds several private keys; give each a file of its own");
}

// Old files need RC2, DES and their like. Nothing else in the process should have them.
OSSL_LIB_CTX* ContextWithLegacyCiphers() {
  static OSSL_LIB_CTX* const context = [] {
    OSSL_LIB_CTX* created = ABSL_DIE_IF_NULL(OSSL_LIB_CTX_new());
    // Both are built into the pinned libcrypto, so a bundle needs no module.
    for (const char* provider : {"default", "legacy"}) {
      CHECK(OSSL_PROVIDER_load(created, provider) != nullptr) << provider;
    }
    return created;
  }();
  return context;
}

// Tidy `pem` from its private key on, or nothing.
absl::StatusOr<ByteView> FromPrivateKeyOn(ByteView pem) {
  ByteView found;
  for (const std::string_view line : absl::StrSplit(AsText(pem), '\n')) {
    if (!line.starts_with(kPemBegin) || !absl::StrContains(line, "PRIVATE KEY")) continue;
    if (!found.empty()) return SeveralKeys();
    found = pem.subspan(line.data() - AsText(pem).data());
  }
  return found;
}

// The first of the DER objects in `der`, or all of it if that cannot be told.
ByteView FirstObject(ByteView der) {
  const uint8_t* body = der.data();
  int64_t size = 0;
  int tag = 0, tag_class = 0;
  const bool delimited =
      ASN1_get_object(&body, &size, &tag, &tag_class, std::ssize(der)) == V_ASN1_CONSTRUCTED;
  return delimited ? der.first(body - der.data() + size) : der;
}

// Refuses other algorithms unread, because OpenSSL can compute for hours on a crafted DSA key.
absl::StatusOr<EvpKey> FromPkcs8(const PKCS8_PRIV_KEY_INFO* info) {
  const ASN1_OBJECT* algorithm = nullptr;
  CHECK(PKCS8_pkey_get0(&algorithm, nullptr, nullptr, nullptr, info));
  if (const int type = OBJ_obj2nid(algorithm); type != NID_rsaEncryption && type != NID_rsassaPss) {
    return absl::InvalidArgumentError(
        absl::StrCat("not an RSA key: its type is ", OBJ_nid2ln(type), "; use an RSA key"));
  }
  return EvpKey(EVP_PKCS82PKEY(info));
}

// Null if `object` is no private key.
absl::StatusOr<EvpKey> ReadObject(ByteView object, Unlocker& unlocker) {
  if (Pkcs8 plain = Decode<PKCS8_PRIV_KEY_INFO_free>(d2i_PKCS8_PRIV_KEY_INFO, object)) {
    return FromPkcs8(plain.get());
  }
  if (const auto sealed = Decode<X509_SIG_free>(d2i_X509_SIG, object)) {
    const absl::StatusOr<Pkcs8> info = unlocker.OpenPkcs8(sealed.get());
    if (!info.ok()) return info.status();
    return FromPkcs8(info->get());
  }
  if (const auto bundle = Decode<PKCS12_free>(d2i_PKCS12, object)) {
    const absl::StatusOr<std::vector<Pkcs8>> infos = unlocker.OpenPkcs12(bundle.get());
    if (!infos.ok()) return infos.status();
    if (infos->empty()) {
      return absl::InvalidArgumentError(
          "PKCS#12 with no private key; export the certificate together with its key");
    }
    if (infos->size() > 1) return SeveralKeys();
    return FromPkcs8(infos->front().get());
  }
  for (const int type : {EVP_PKEY_RSA, EVP_PKEY_EC}) {
    const uint8_t* next = object.data();
    if (EvpKey key{d2i_PrivateKey(type, nullptr, &next, std::ssize(object))}) return key;
  }
  return EvpKey();
}

// Null if there is no private key.
absl::StatusOr<EvpKey> ReadDer(ByteView der, Unlocker& unlocker) {
  EvpKey found;
  for (int i = 0; i < kMaxDerObjects && !der.empty(); ++i) {
    const ByteView object = FirstObject(der);
    der = der.subspan(object.size());
    absl::StatusOr<EvpKey> key = ReadObject(object, unlocker);
    if (!key.ok()) return key;
    if (*key == nullptr) continue;
    if (found != nullptr) return SeveralKeys();
    found = *std::move(key);
  }
  return found;
}

// Null if there is no private key.
absl::StatusOr<EvpKey> ReadPem(std::string_view text, Unlocker& unlocker) {
  SecretBytes tidy = TidyPem(text);
  absl::StatusOr<ByteView> pem = FromPrivateKeyOn(tidy);
  if (pem.ok() && pem->empty()) {  // Something may share its line, as in KEY="-----BEGIN.
    tidy = TidyPem(text.substr(text.find(kPemBegin)));
    pem = FromPrivateKeyOn(tidy);
  }
  if (!pem.ok()) return pem.status();
  if (pem->empty()) return EvpKey();
  absl::StatusOr<EvpKey> key = ReadDer(unlocker.OpenPem(*pem), unlocker);
  // Such a key has no check of its own, so the wrong passphrase gives noise.
  if (key.ok() && *key == nullptr && unlocker.opened_pem()) return unlocker.WrongPassphrase();
  return key;
}

std::string_view WhyNoKey(ByteView contents) {
  if (contents.empty()) return "it is empty, so has no private key; copy it again";
  // The magic numbers of JKS and JCEKS.
  if (AsText(contents).starts_with("\xFE\xED\xFE\xED") ||
      AsText(contents).starts_with("\xCE\xCE\xCE\xCE")) {
    return "a Java keystore; convert it for `stampede import` with: keytool -importkeystore "
           "-srckeystore FILE -srcalias ALIAS -destkeystore NEW.p12 -deststoretype PKCS12";
  }
  for (const auto& [mark, refusal] : kLookalikes) {
    if (absl::StrContains(AsText(contents), mark)) return refusal;
  }
  if (Decode<X509_free>(d2i_X509, contents)) return kCertificate;
  if (Decode<X509_PUBKEY_free>(d2i_X509_PUBKEY, contents)) return kPublicKey;
  const uint8_t* next = contents.data();
  if (EvpKey(d2i_PublicKey(EVP_PKEY_RSA, nullptr, &next, std::ssize(contents)))) return kPublicKey;
  return "no private key: it is damaged, or is not PKCS#1, PKCS#8, PKCS#12 or a JWK; copy it again";
}

// PKCS#1, PKCS#8 or PKCS#12.
absl::StatusOr<KeyFile> ReadPkcs(ByteView contents, std::optional<ByteView> passphrase) {
  const std::string_view text = AsText(contents);
  const bool is_pem = absl::StrContains(text, kPemBegin);
  const absl::StatusOr<KeyMarks> marks = is_pem ? ParseMarks(text) : KeyMarks();
  if (!marks.ok()) return marks.status();

  // For this thread alone.
  OSSL_LIB_CTX* const usual = OSSL_LIB_CTX_set0_default(ContextWithLegacyCiphers());
  const absl::Cleanup restorer = [usual] {
    ERR_clear_error();
    OSSL_LIB_CTX_set0_default(usual);
  };
  Unlocker unlocker(passphrase);
  const absl::StatusOr<EvpKey> decoded =
      is_pem ? ReadPem(text, unlocker) : ReadDer(contents, unlocker);
  if (!decoded.ok()) return decoded.status();
  if (*decoded == nullptr) return absl::InvalidArgumentError(WhyNoKey(contents));

  auto key = ToPrivateKey(decoded->get());
  if (!key.ok()) return key.status();
  const auto pss = ToPssRestrictions(decoded->get());
  if (!pss.ok()) return pss.status();
  return KeyFile{.key = *std::move(key),
                 .pss = *pss,
                 .marks = *marks,
                 .certificates = is_pem ? FindCertificates(contents) : unlocker.certificates()};
}

// Whether `text` opens with `bracket`, and is not merely a note above PEM.
bool OpensWith(char bracket, std::string_view text) {
  return absl::StripLeadingAsciiWhitespace(text).starts_with(bracket) &&
         !absl::StrContains(text, "\n-----BEGIN ") && !absl::StrContains(text, '\0');
}

absl::StatusOr<KeyFile> FromNumbers(const absl::StatusOr<ListedNumbers>& numbers) {
  if (!numbers.ok()) return numbers.status();
  auto key = CompleteKey(*numbers);
  if (!key.ok()) return key.status();
  return KeyFile{.key = *std::move(key)};
}

absl::Status NeedsImport(std::string_view container) {
  return absl::InvalidArgumentError(absl::StrCat(
      container, "; move it out of the key folder, and run: stampede import NAME FILE --keys DIR"));
}

absl::StatusOr<KeyFile> Read(ByteView contents, std::optional<ByteView> passphrase,
                             bool importing) {
  const SecretBytes bare = Unwrap(contents);
  const std::string_view text = AsText(bare);
  // One that shares its line with other text would go unseen. Each has the words twice.
  if (const auto pieces = absl::StrSplit(text, "PRIVATE KEY-----");
      importing && std::distance(pieces.begin(), pieces.end()) > 3) {
    return SeveralKeys();
  }
  if (OpensWith('{', text)) {
    const std::optional<SecretBytes> pem = ServiceAccountKey(text);
    if (!pem) return ParseJwk(text);
    if (!importing) return NeedsImport("a Google service account's file");
    return ReadPkcs(Unwrap(*pem), passphrase);
  }
  if (OpensWith('<', text) && absl::StrContains(text, "<Modulus")) {
    if (!importing) return NeedsImport("a key in .NET's XML");
    return FromNumbers(ParseDotNetXml(text));
  }
  if (absl::StrContains(text, kOpenSshBegin)) {
    if (!importing) return NeedsImport("an OpenSSH key");
    return FromNumbers(ParseOpenSshKey(text));
  }
  return ReadPkcs(bare, passphrase);
}

}  // namespace

absl::StatusOr<KeyFile> ParseKeyFile(ByteView contents, std::optional<ByteView> passphrase) {
  return Read(contents, passphrase, /*importing=*/false);
}

std::optional<KeyFile> ParsePublicKeyFile(ByteView contents) {
  const SecretBytes bare = Unwrap(contents);
  const std::string_view text = AsText(bare);
  Bytes der;
  if (const size_t start = text.find("-----BEGIN PUBLIC KEY"); start != std::string_view::npos) {
    const SecretBytes tidy = TidyPem(text.substr(start));
    char passphrase[] = "";  // Keeps OpenSSL from prompting.
    const EvpKey key(PEM_read_bio_PUBKEY(NewReadingBio(tidy).get(), nullptr, nullptr, passphrase));
    der = ToDer(i2d_PUBKEY, key.get());
  }
  KeyFile file = {.certificates = FindCertificates(bare)};
  absl::StatusOr<PublicKey> key =
      FromSubjectPublicKeyInfo(der.empty() ? ByteView(bare) : ByteView(der), &file.pss);
  if (!key.ok()) return std::nullopt;
  file.public_half = *std::move(key);
  return file;
}

absl::StatusOr<KeyFile> ImportKeyFile(ByteView contents, std::optional<ByteView> passphrase) {
  return Read(contents, passphrase, /*importing=*/true);
}

SecretBytes FormatKeyFile(const KeyFile& file, std::optional<ByteView> passphrase) {
  SecretBytes contents = ToPem(*file.key, file.pss, passphrase);
  const std::string marks = FormatMarks(file.marks);
  contents.insert(contents.begin(), marks.begin(), marks.end());
  const std::string creation = FormatCreation(file.marks);
  contents.insert(contents.end(), creation.begin(), creation.end());
  for (const Bytes& der : ChainOf(file.key->public_key(), file.certificates)) {
    const std::string pem = Certificate::FromDer(der).value().Pem();
    contents.insert(contents.end(), pem.begin(), pem.end());
  }
  return contents;
}

absl::StatusOr<SecretBytes> ParsePassphraseFile(ByteView contents) {
  // With no zero byte it is not UTF-16, whatever it starts with.
  const SecretBytes utf8 = AsUtf8(contents);
  std::string_view text = absl::StrContains(AsText(contents), '\0')
                              ? AsText(utf8)
                              : absl::StripPrefix(AsText(contents), kByteOrderMark);
  if (absl::ConsumeSuffix(&text, "\n")) absl::ConsumeSuffix(&text, "\r");
  if (absl::StrContains(text, '\0')) {
    return absl::InvalidArgumentError("it has a zero byte, so is no text; is this the right file?");
  }
  if (text.size() > kMaxPassphraseSize) {
    return absl::InvalidArgumentError(absl::StrCat("a passphrase has at most ", kMaxPassphraseSize,
                                                   " bytes; is this the right file?"));
  }
  return SecretBytes(text.begin(), text.end());
}

}  // namespace stampede
