#include "keystore/formats/key_file.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <openssl/encoder.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/provider.h>
#include <openssl/rsa.h>
#include <openssl/x509.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/status_matchers.h"
#include "rsa/evp_key.h"
#include "rsa/public_key_encoding.h"
#include "rsa/test_keys.h"

namespace stampede {
namespace {

std::string Drain(const Bio& bio) {
  char* data = nullptr;
  const size_t size = BIO_get_mem_data(bio.get(), &data);
  return {data, size};
}

// `structure` is "type-specific" (PKCS#1), "PrivateKeyInfo" (PKCS#8) or "SubjectPublicKeyInfo".
std::string Encode(const EvpKey& key, const char* format = "PEM",
                   const std::string& structure = "PrivateKeyInfo", ByteView passphrase = {}) {
  const int selection =
      structure == "SubjectPublicKeyInfo" ? EVP_PKEY_PUBLIC_KEY : EVP_PKEY_KEYPAIR;
  const OpenSslPtr<OSSL_ENCODER_CTX, OSSL_ENCODER_CTX_free> encoder(
      OSSL_ENCODER_CTX_new_for_pkey(key.get(), selection, format, structure.c_str(), nullptr));
  if (!passphrase.empty()) {
    CHECK(OSSL_ENCODER_CTX_set_cipher(encoder.get(), "AES-128-CBC", nullptr));
    CHECK(OSSL_ENCODER_CTX_set_passphrase(encoder.get(), passphrase.data(), passphrase.size()));
  }
  const Bio bio(BIO_new(BIO_s_mem()));
  CHECK(OSSL_ENCODER_to_bio(encoder.get(), bio.get()));
  return Drain(bio);
}

std::string Certificate(const EvpKey& key) {
  const OpenSslPtr<X509, X509_free> certificate(X509_new());
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), 0);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 60);
  CHECK(X509_set_pubkey(certificate.get(), key.get()));
  CHECK(X509_sign(certificate.get(), key.get(), EVP_sha256()));
  const Bio bio(BIO_new(BIO_s_mem()));
  CHECK(PEM_write_bio_X509(bio.get(), certificate.get()));
  return Drain(bio);
}

EvpKey Generate(const char* type, int bits, int primes) {
  const EvpKeyContext context(EVP_PKEY_CTX_new_from_name(nullptr, type, nullptr));
  EVP_PKEY* key = nullptr;
  CHECK_EQ(EVP_PKEY_keygen_init(context.get()), 1);
  CHECK_EQ(EVP_PKEY_CTX_set_rsa_keygen_bits(context.get(), bits), 1);
  CHECK_EQ(EVP_PKEY_CTX_set_rsa_keygen_primes(context.get(), primes), 1);
  CHECK_EQ(EVP_PKEY_generate(context.get(), &key), 1);
  return EvpKey(key);
}

// `passphrase` may be null.
auto Parse(const std::string& contents, const char* passphrase = nullptr) {
  return ParseKeyFile(AsBytes(contents),
                      passphrase != nullptr ? std::optional(AsBytes(passphrase)) : std::nullopt);
}

// For writing old formats, while the default context stays as the server's is.
OSSL_LIB_CTX* Legacy() {
  static OSSL_LIB_CTX* const context = OSSL_LIB_CTX_new();
  static const bool loaded = OSSL_PROVIDER_load(context, "default") != nullptr &&
                             OSSL_PROVIDER_load(context, "legacy") != nullptr;
  CHECK(loaded);
  return context;
}

using Bundle = OpenSslPtr<PKCS12, PKCS12_free>;

// `key` may be null. A cipher of -1 means none.
Bundle Pkcs12(EVP_PKEY* key, const std::string& certificate, const char* passphrase, int key_cipher,
              int certificate_cipher) {
  const OpenSslPtr<X509, X509_free> x509(
      PEM_read_bio_X509(NewReadingBio(AsBytes(certificate)).get(), nullptr, nullptr, nullptr));
  Bundle bundle(PKCS12_create_ex(passphrase, "name", key, x509.get(), nullptr, key_cipher,
                                 certificate_cipher, 100, 100, KEY_SIG, Legacy(), nullptr));
  CHECK(bundle != nullptr);
  return bundle;
}

std::string Der(const Bundle& bundle) {
  const Bio bio(BIO_new(BIO_s_mem()));
  CHECK(i2d_PKCS12_bio(bio.get(), bundle.get()));
  return Drain(bio);
}

// An encrypted key with `scheme`, which this takes, and no real contents.
std::string Sealed(X509_ALGOR* scheme) {
  const OpenSslPtr<X509_SIG, X509_SIG_free> sealed(X509_SIG_new());
  X509_ALGOR* field = nullptr;
  X509_SIG_getm(sealed.get(), &field, nullptr);
  CHECK(X509_ALGOR_copy(field, scheme));
  X509_ALGOR_free(scheme);
  const Bio bio(BIO_new(BIO_s_mem()));
  CHECK(PEM_write_bio_PKCS8(bio.get(), sealed.get()));
  return Drain(bio);
}

nlohmann::json Jwk(const PrivateKey& key, const std::string& padding = "") {
  const PrivateNumbers& secret = key.ExposeSecretNumbers();
  const auto encode = [&](ByteView number) {
    return absl::WebSafeBase64Escape(padding + std::string(AsText(number)));
  };
  nlohmann::json jwk = {{"kty", "RSA"},
                        {"e", "AQAB"},
                        {"n", encode(key.public_key().modulus())},
                        {"d", encode(secret.d)},
                        {"p", encode(secret.factors[0].prime)},
                        {"q", encode(secret.factors[1].prime)},
                        {"dp", encode(secret.factors[0].exponent)},
                        {"dq", encode(secret.factors[1].exponent)},
                        {"qi", encode(secret.factors[1].coefficient)}};
  for (const auto& [prime, exponent, coefficient] : std::span(secret.factors).subspan(2)) {
    jwk["oth"].push_back(
        {{"r", encode(prime)}, {"d", encode(exponent)}, {"t", encode(coefficient)}});
  }
  return jwk;
}

class KeyFileTest : public testing::Test {
 protected:
  void ExpectReads(const std::string& contents, const char* passphrase = nullptr) {
    const auto key = Parse(contents, passphrase);
    ASSERT_TRUE(key.ok()) << key.status() << " in " << contents;
    EXPECT_EQ(TestPem(*key->key), pem_);
    EXPECT_EQ(key->pss, std::nullopt);
  }

  const EvpKey key_ = ToEvpKey(*TestKey(1024, 1024));
  const std::string pem_ = Encode(key_);
};

TEST_F(KeyFileTest, ReadsPkcs1AndPkcs8AsPemAndDer) {
  for (const char* format : {"PEM", "DER"}) {
    ExpectReads(Encode(key_, format, "type-specific"));
    ExpectReads(Encode(key_, format, "PrivateKeyInfo"));
  }
}

TEST_F(KeyFileTest, ReadsPemAsEditorsSaveIt) {
  for (const char* line_end : {"\r\n", "\r", "\r\r\n", "\n\n", " \t\n", "\n    ", " ", ""}) {
    ExpectReads(absl::StrReplaceAll("\n" + pem_, {{"\n", line_end}}));
  }
  ExpectReads("\xEF\xBB\xBF" + pem_);
  ExpectReads(" \xEF\xBB\xBF" + pem_);
  ExpectReads(pem_.substr(0, pem_.size() - 1));
}

TEST_F(KeyFileTest, ReadsPastCertificatesAndText) {
  const std::string certificate = Certificate(key_);
  std::string chain;
  for (int i = 0; i < 100; ++i) chain += certificate;
  ExpectReads(chain + pem_ + chain);
  ExpectReads(pem_ + certificate);
  ExpectReads(pem_.substr(0, pem_.size() - 1) + certificate);
  ExpectReads(certificate.substr(0, certificate.size() - 1) + pem_);
  ExpectReads(certificate + "\xEF\xBB\xBF" + pem_);
  ExpectReads(Encode(key_, "PEM", "SubjectPublicKeyInfo") + pem_);
  ExpectReads("-----BEGIN NOTE-----\nAAAA\n-----END NOTE-----\n" + pem_);
  ExpectReads("Bag Attributes\n    localKeyID: 01 00\n" + pem_ + "Made in 2020.\n");
  ExpectReads("0 is also how DER starts.\n" + pem_);
}

TEST_F(KeyFileTest, SaysWhatAFileHoldsInstead) {
  EXPECT_THAT(Parse(Encode(key_, "PEM", "SubjectPublicKeyInfo")), IsRefusedWith("a public key"));
  EXPECT_THAT(Parse(Encode(key_, "DER", "SubjectPublicKeyInfo")), IsRefusedWith("a public key"));
  EXPECT_THAT(Parse(Certificate(key_)), IsRefusedWith("a certificate"));
  EXPECT_THAT(Parse(std::string("\x30\x06\x02\x01\x21\x02\x01\x03")),
              IsRefusedWith("a public key"));
  EXPECT_THAT(Parse(Encode(EvpKey(EVP_EC_gen("P-256")))), IsRefusedWith("not an RSA key"));
  EXPECT_THAT(Parse(Encode(Generate("RSA", 1024, 2))), IsRefusedWith("1024 bits"));
  EXPECT_THAT(Parse(Encode(EvpKey(EVP_EC_gen("P-256")), "PEM", "type-specific")),
              IsRefusedWith("not an RSA key"));
  EXPECT_THAT(Parse(absl::StrReplaceAll(pem_, {{"PRIVATE", "OPENSSH PRIVATE"}})),
              IsRefusedWith("stampede import"));
  EXPECT_THAT(Parse(""), IsRefusedWith("empty"));
  EXPECT_THAT(Parse(std::string(1 << 20, '\0')), IsRefusedWith("no private key"));
  EXPECT_THAT(Parse("hello\n"), IsRefusedWith("no private key"));
  EXPECT_THAT(Parse("\xFE\xED\xFE\xED\x01"), IsRefusedWith("keytool -importkeystore"));
}

TEST_F(KeyFileTest, AnEncryptedKeyNeedsItsPassphrase) {
  const char* passphrase = "corr\u00e8ct horse";
  const std::string pkcs1 = Encode(key_, "PEM", "type-specific", AsBytes(passphrase));
  const std::string certificate = Certificate(key_);
  for (const std::string& contents :
       {Encode(key_, "PEM", "PrivateKeyInfo", AsBytes(passphrase)),
        Encode(key_, "DER", "PrivateKeyInfo", AsBytes(passphrase)), pkcs1,
        certificate + absl::StrReplaceAll(pkcs1, {{"\n", " \r\n"}}),
        Der(Pkcs12(key_.get(), certificate, passphrase, NID_aes_256_cbc, NID_aes_256_cbc)),
        Der(Pkcs12(key_.get(), certificate, passphrase, NID_pbe_WithSHA1And3_Key_TripleDES_CBC,
                   NID_pbe_WithSHA1And40BitRC2_CBC)),
        Der(Pkcs12(key_.get(), certificate, passphrase, NID_pbe_WithSHA1And128BitRC2_CBC, -1)),
        Der(Pkcs12(key_.get(), certificate, passphrase, -1, -1))}) {
    ExpectReads(contents, passphrase);
    EXPECT_THAT(Parse(contents), IsRefusedWith("it needs a passphrase"));
    EXPECT_THAT(Parse(contents, "wrong"), IsRefusedWith("the passphrase is wrong"));
  }
  ExpectReads(pem_, "unused");
  EXPECT_EQ(EVP_CIPHER_fetch(nullptr, "RC2-40-CBC", nullptr), nullptr);
}

TEST_F(KeyFileTest, ReadsPkcs12WithEitherEmptyPassphrase) {
  for (const char* empty : {"", static_cast<const char*>(nullptr)}) {
    const std::string bundle =
        Der(Pkcs12(key_.get(), Certificate(key_), empty, NID_pbe_WithSHA1And3_Key_TripleDES_CBC,
                   NID_pbe_WithSHA1And40BitRC2_CBC));
    ExpectReads(bundle);
    ExpectReads(bundle, "");
    ExpectReads(bundle, "for other versions");
  }
}

TEST_F(KeyFileTest, Pkcs12NeedsAKeyAndAllItsBytes) {
  EXPECT_THAT(Parse(Der(Pkcs12(nullptr, Certificate(key_), "", 0, 0))),
              IsRefusedWith("PKCS#12 with no private key"));
  const std::string bundle = Der(Pkcs12(key_.get(), Certificate(key_), "", 0, 0));
  EXPECT_THAT(Parse(bundle.substr(0, bundle.size() - 1)), IsRefusedWith("damaged"));
  for (size_t i = 7; i < bundle.size(); i += 13) {
    std::string damaged = bundle;
    damaged[i] ^= 0x10;
    EXPECT_FALSE(Parse(damaged).ok()) << i;
  }
}

TEST_F(KeyFileTest, TooManyIterationsAreRefusedUnrun) {
  const Bundle bundle = Pkcs12(key_.get(), Certificate(key_), "", 0, 0);
  const ASN1_INTEGER* count = nullptr;
  PKCS12_get0_mac(nullptr, nullptr, nullptr, &count, bundle.get());
  CHECK(ASN1_INTEGER_set_int64(const_cast<ASN1_INTEGER*>(count), INT32_MAX));
  const EVP_CIPHER* aes = EVP_aes_128_cbc();
  for (const std::string& contents :
       {Der(bundle), Sealed(PKCS5_pbe2_set(aes, 5'000'001, nullptr, 0)),
        Sealed(PKCS5_pbe_set(NID_pbe_WithSHA1And3_Key_TripleDES_CBC, INT32_MAX, nullptr, 0)),
        Sealed(PKCS5_pbe2_set_scrypt(aes, nullptr, 0, nullptr, 16384, 8, 1000))}) {
    EXPECT_THAT(Parse(contents, "x"), IsRefusedWith("more than 5000000 iterations"));
  }
  EXPECT_THAT(Parse(Sealed(PKCS5_pbe2_set_scrypt(aes, nullptr, 0, nullptr, 16384, 8, 1)), "x"),
              IsRefusedWith("the passphrase is wrong"));
}

TEST_F(KeyFileTest, ReadsAJwk) {
  const nlohmann::json jwk = Jwk(*TestKey(1024, 1024));
  ExpectReads(jwk.dump());
  ExpectReads("\xEF\xBB\xBF\r\n" + absl::StrReplaceAll(jwk.dump(2), {{"\n", "\r\n"}}));
  ExpectReads(Jwk(*TestKey(1024, 1024), std::string(2, '\0')).dump());
  ExpectReads("{\"keys\": [" + jwk.dump() + "]}");
  ExpectReads("{\"keys\": [" + jwk.dump() + ",],}");
}

TEST_F(KeyFileTest, AJwkNeedsNoCrtValuesAndTakesEitherAlphabet) {
  nlohmann::json jwk = Jwk(*TestKey(1024, 1024));
  ExpectReads(absl::StrReplaceAll(jwk.dump(), {{"-", "+"}, {"_", "\\/"}}));
  for (const char* name : {"qi", "dp", "dq", "q"}) {
    jwk.erase(name);
    ExpectReads(jwk.dump());
  }
  jwk.erase("p");
  const PrivateNumbers& expected = TestKey(1024, 1024)->ExposeSecretNumbers();
  const auto key = Parse(jwk.dump()).value().key;
  EXPECT_EQ(key->ExposeSecretNumbers().factors[0].prime,
            std::max(expected.factors[0].prime, expected.factors[1].prime));
  EXPECT_EQ(key->ExposeSecretNumbers().d, expected.d);
}

TEST_F(KeyFileTest, ReadsOpenSslsMultiPrimeKeysInEveryFormat) {
  for (const auto& [bits, primes] : {std::pair{2048, 3}, {4096, 4}}) {
    const EvpKey made = Generate("RSA", bits, primes);
    const auto key = Parse(Encode(made)).value().key;
    ASSERT_EQ(key->primes(), primes);
    EXPECT_EQ(TestPem(*key), Encode(made));
    nlohmann::json jwk = Jwk(*key);
    for (const std::string& file :
         {Encode(made, "DER"), Encode(made, "PEM", "type-specific"), jwk.dump(),
          Der(Pkcs12(made.get(), Certificate(made), "", -1, -1))}) {
      EXPECT_EQ(Parse(file).value().key->ExposeSecretNumbers(), key->ExposeSecretNumbers());
    }
    for (const char* name : {"p", "q", "dp", "dq", "qi", "oth"}) jwk.erase(name);
    EXPECT_THAT(PrimesOf(*Parse(jwk.dump()).value().key),
                testing::UnorderedElementsAreArray(PrimesOf(*key)));
  }
}

TEST_F(KeyFileTest, WritesFivePrimesInTheirOrder) {
  const auto key = TestKey({1639, 1639, 1638, 1638, 1638});
  EXPECT_EQ(PrimesOf(*Parse(TestPem(*key)).value().key), PrimesOf(*key));
}

std::string Utf16(std::string_view text, std::string wide, bool big_endian = false) {
  for (const char c : text) wide += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return wide;
}

// As variables, secret stores and PowerShell give `text` back.
std::vector<std::string> Spellings(const std::string& text) {
  const std::string base64 = absl::Base64Escape(text), quoted = nlohmann::json(text).dump();
  return {absl::StrReplaceAll(text, {{"\n", "\\n"}}),
          absl::StrReplaceAll(text, {{"\n", "\\r\\n"}}) + "\n",
          quoted,
          nlohmann::json(quoted).dump(),
          absl::StrReplaceAll(quoted, {{"+", "\\u002B"}, {"/", "\\/"}}),
          "'" + text + "'\n",
          base64.substr(0, 76) + "\r\n" + base64.substr(76) + "\r\n",
          absl::WebSafeBase64Escape(text),
          Utf16(text, "\xFF\xFE"),
          Utf16(text, "\xFE\xFF", /*big_endian=*/true),
          Utf16(base64, "\xFF\xFE"),
          absl::Base64Escape(Utf16(text, ""))};
}

TEST_F(KeyFileTest, ReadsEverySpellingOfEveryFormat) {
  for (const std::string& text :
       {pem_, Jwk(*TestKey(1024, 1024)).dump(2), absl::Base64Escape(Encode(key_, "DER")),
        absl::Base64Escape(Der(Pkcs12(key_.get(), Certificate(key_), "", 0, 0)))}) {
    for (const std::string& spelling : Spellings(text)) ExpectReads(spelling);
  }
  ExpectReads("export KEY=" + nlohmann::json(pem_).dump() + "\n");
}

TEST_F(KeyFileTest, MarksSurviveEverySpelling) {
  KeyFile file = {.key = TestKey(1024, 1024), .marks = {.purpose = Purpose::kDecrypt}};
  file.marks.NarrowToAlgorithm("RSA-OAEP-256");
  const std::string text(AsText(FormatKeyFile(file)));
  std::vector<std::string> spellings = Spellings(text);
  for (const char* end : {"\n", " ", ""})
    spellings.push_back(absl::StrReplaceAll(text, {{"\n", end}}));
  for (const std::string& spelling : spellings) {
    const KeyMarks marks = Parse(spelling).value().marks;
    EXPECT_EQ(marks.purpose, Purpose::kDecrypt) << spelling;
    EXPECT_EQ(marks.algorithm, file.marks.algorithm) << spelling;
  }
  EXPECT_THAT(Parse("Stampede purpose: decr\n" + pem_), IsRefusedWith("line is damaged"));
}

std::string DotNetXml(const PrivateKey& key) {
  const PrivateNumbers& secret = key.ExposeSecretNumbers();
  std::string xml = "<?xml version=\"1.0\"?>\n<RSAKeyValue>\n<Exponent>AQAB</Exponent>\n";
  for (const auto& [tag, number] : {std::pair{"Modulus", key.public_key().modulus()},
                                    {"P", secret.factors[0].prime},
                                    {"Q", secret.factors[1].prime},
                                    {"DP", secret.factors[0].exponent},
                                    {"DQ", secret.factors[1].exponent},
                                    {"InverseQ", secret.factors[1].coefficient},
                                    {"D", secret.d}}) {
    absl::StrAppend(&xml, "  <", tag, ">", absl::Base64Escape(AsText(number)), "</", tag, ">\n");
  }
  return xml + "</RSAKeyValue>";
}

TEST_F(KeyFileTest, OtherContainersAreImportedWholeOrNotAtAll) {
  const nlohmann::json account = {{"type", "service_account"}, {"private_key", pem_}};
  for (const std::string& text : {account.dump(2), DotNetXml(*TestKey(1024, 1024))}) {
    for (const std::string& spelling : Spellings(text)) {
      EXPECT_THAT(Parse(spelling), IsRefusedWith("stampede import")) << spelling;
      EXPECT_EQ(TestPem(*ImportKeyFile(AsBytes(spelling)).value().key), pem_);
    }
    for (size_t size = 1; size < text.size(); size += 37) {
      EXPECT_FALSE(ImportKeyFile(AsBytes(text).first(size)).ok()) << size;
    }
  }
  EXPECT_THAT(ImportKeyFile(AsBytes("<RSAKeyValue><Modulus>AQAB</Modulus></RSAKeyValue>")),
              IsRefusedWith("a public key"));
}

// Whether the heap or the stack has 200 tildes in a row, even where they are not in use.
bool MemoryHasTildes() {
  std::ifstream maps("/proc/self/maps");
  const int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
  bool found = false;
  for (std::string line; !found && std::getline(maps, line);) {
    if (!line.ends_with("[heap]") && !line.ends_with("[stack]")) continue;
    const uint64_t start = std::stoull(line, nullptr, 16);
    SecretBytes copy(std::stoull(line.substr(line.find('-') + 1), nullptr, 16) - start);
    pread(memory, copy.data(), copy.size(), static_cast<off_t>(start));
    found = !std::ranges::search_n(copy, 200, '~').empty();
  }
  close(memory);
  return found;
}

TEST_F(KeyFileTest, NoTextOfAJwkIsLeftInMemory) {
  {
    const std::string start = R"({"kid": "\/)";
    const std::string end = "\", " + Jwk(*TestKey(1024, 1024)).dump().substr(1);
    SecretBytes text(start.begin(), start.end());
    text.insert(text.end(), 3000, '~');
    text.insert(text.end(), end.begin(), end.end());
    if (!MemoryHasTildes()) GTEST_SKIP() << "this allocator does not use the process's heap";
    ASSERT_TRUE(ParseKeyFile(text).ok());
    ASSERT_FALSE(ParseKeyFile(ByteView(text).first(2000)).ok());
  }
  EXPECT_FALSE(MemoryHasTildes());
}

TEST_F(KeyFileTest, SaysWhatIsWrongWithAJwk) {
  const nlohmann::json jwk = Jwk(*TestKey(1024, 1024));
  for (const auto& [patch, message] : std::initializer_list<std::pair<const char*, const char*>>{
           {R"({"kty": "EC"})", "not an RSA key"},
           {R"({"kty": null})", "not a JWK"},
           {R"({"d": null})", "a public key"},
           {R"({"n": null})", "lacks \"n\" or \"e\"; export it whole"},
           {R"({"p": null, "q": null, "d": "AQAB"})", "inconsistent"},
           {R"({"p": null, "q": null, "d": "AA"})", "inconsistent"},
           {R"({"p": "AQ", "dp": null, "qi": null})", "inconsistent"},
           {R"({"qi": "AQAB"})", "inconsistent"},
           {R"({"dq": 7})", "\"dq\" is not base64"},
           {R"({"n": "!"})", "\"n\" is not base64"},
           {R"({"oth": 3})", "\"oth\" is no list"},
           {R"({"oth": [7]})", "a prime has 1 bits"},
           {R"({"oth": [{"r": "!"}]})", "\"r\" is not base64"},
           {R"({"oth": [{"r": "Aw"}]})", "inconsistent"},
           {R"({"oth": [{}, {}]})", "may have 2 to 3"},
           {R"({"keys": [1, 2]})", "exactly one key"},
           {R"({"keys": [1]})", "not a JWK"},
       }) {
    nlohmann::json changed = jwk;
    changed.merge_patch(nlohmann::json::parse(patch));
    EXPECT_THAT(Parse(changed.dump()), IsRefusedWith(message));
  }
  EXPECT_THAT(Parse(jwk.dump().substr(0, 900)), IsRefusedWith("truncated"));
  EXPECT_THAT(Parse("{\"a\":" + std::string(1 << 20, '[')), IsRefusedWith("64 KiB"));
}

TEST_F(KeyFileTest, APssKeyKeepsItsRestrictions) {
  using enum Hash;
  const EvpKeyContext context(EVP_PKEY_CTX_new_from_name(nullptr, "RSA-PSS", nullptr));
  EVP_PKEY* generated = nullptr;
  CHECK_EQ(EVP_PKEY_keygen_init(context.get()), 1);
  CHECK_EQ(EVP_PKEY_CTX_set_rsa_pss_keygen_md(context.get(), EVP_sha384()), 1);
  CHECK_EQ(EVP_PKEY_CTX_set_rsa_pss_keygen_saltlen(context.get(), 40), 1);
  CHECK_EQ(EVP_PKEY_generate(context.get(), &generated), 1);
  const EvpKey key(generated);
  const KeyFile file = Parse(Encode(key)).value();
  EXPECT_EQ(file.pss, (PssRestrictions{kSha384, kSha1, 40}));
  EXPECT_EQ(AsText(ToSubjectPublicKeyInfo(file.key->public_key(), file.pss)),
            Encode(key, "DER", "SubjectPublicKeyInfo"));

  for (const PssRestrictions& pss :
       {PssRestrictions(), {kSha1, kSha1, 20}, {kSha256, kSha512, 0}}) {
    EXPECT_EQ(Parse(Encode(ToEvpKey(*file.key, pss))).value().pss, pss);
  }
}

TEST(PassphraseFileTest, DropsOnlyAByteOrderMarkAndOneLineEnd) {
  const auto parse = [](const std::string& text) { return ParsePassphraseFile(AsBytes(text)); };
  for (const char* text : {" a b ", " a b \n", " a b \r\n", "\xEF\xBB\xBF a b \r\n"}) {
    EXPECT_EQ(AsText(parse(text).value()), " a b ");
  }
  EXPECT_EQ(AsText(parse("a\n\n").value()), "a\n");
  EXPECT_EQ(AsText(parse({"\xFF\xFE\xE9\0\r\0\n\0", 8}).value()), "\u00e9");
  EXPECT_EQ(AsText(parse("\xFF\xFExy").value()), "\xFF\xFExy");
  EXPECT_THAT(parse({"xy\0", 3}), IsRefusedWith("a zero byte"));
  EXPECT_TRUE(parse(std::string(1024, 'x') + "\n").ok());
  EXPECT_THAT(parse(std::string(1025, 'x')), IsRefusedWith("at most 1024 bytes"));
}

TEST_F(KeyFileTest, TwoKeysAreRefusedEvenIfOneIsDamaged) {
  const std::string der = Encode(key_, "DER");
  for (const std::string& contents : {pem_ + pem_, pem_.substr(0, 500) + "\n" + pem_, der + der}) {
    EXPECT_THAT(Parse(contents), IsRefusedWith("several private keys"));
  }
}

TEST_F(KeyFileTest, ATruncatedKeyIsDamaged) {
  for (const std::string& whole : {pem_, Encode(key_, "DER")}) {
    for (size_t size = 1; size < whole.size() - 1; size += 29) {
      EXPECT_THAT(Parse(whole.substr(0, size)), IsRefusedWith("damaged")) << size;
    }
  }
  EXPECT_THAT(Parse(Certificate(key_) + pem_.substr(0, 500)), IsRefusedWith("damaged"));
}

TEST_F(KeyFileTest, AChangedByteNeverGivesAnotherKey) {
  const std::string der = Encode(key_, "DER", "type-specific");
  // The first 7 bytes are the sequence's header and its version.
  for (size_t i = 7; i < der.size(); ++i) {
    std::string damaged = der;
    damaged[i] ^= 0x10;
    EXPECT_FALSE(Parse(damaged).ok()) << i;
  }
}

}  // namespace
}  // namespace stampede
