#include "rsa/evp_key.h"

#include <openssl/core_names.h>
#include <openssl/param_build.h>
#include <openssl/pem.h>

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/log/die_if_null.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace stampede {
namespace {

// Calls visit(OpenSSL's name, number) for each of the secret numbers.
template <class Numbers, class Visit>
void ForEachSecret(Numbers& numbers, const Visit& visit) {
  visit(OSSL_PKEY_PARAM_RSA_D, numbers.d);
  for (size_t i = 0; i < numbers.factors.size(); ++i) {
    auto& factor = numbers.factors[i];
    visit(absl::StrCat(OSSL_PKEY_PARAM_RSA_FACTOR, i + 1), factor.prime);
    visit(absl::StrCat(OSSL_PKEY_PARAM_RSA_EXPONENT, i + 1), factor.exponent);
    if (i > 0) visit(absl::StrCat(OSSL_PKEY_PARAM_RSA_COEFFICIENT, i), factor.coefficient);
  }
}

// `secrets` is null for a public key.
EvpKey BuildEvpKey(const PublicKey& key, const PrivateNumbers* secrets,
                   const std::optional<PssRestrictions>& pss) {
  std::vector<std::pair<std::string, BigNum>> numbers;
  numbers.emplace_back(OSSL_PKEY_PARAM_RSA_N, ToBigNum(key.modulus()));
  numbers.emplace_back(OSSL_PKEY_PARAM_RSA_E, NewBigNum(key.exponent()));
  if (secrets != nullptr) {
    ForEachSecret(*secrets, [&](const std::string& name, const SecretBytes& number) {
      numbers.emplace_back(name, ToSecretBigNum(number));
    });
  }

  const OpenSslPtr<OSSL_PARAM_BLD, OSSL_PARAM_BLD_free> builder(
      ABSL_DIE_IF_NULL(OSSL_PARAM_BLD_new()));
  for (const auto& [name, number] : numbers) {
    CHECK(OSSL_PARAM_BLD_push_BN(builder.get(), name.c_str(), number.get()));
  }
  if (pss && pss->hash) {
    CHECK(OSSL_PARAM_BLD_push_utf8_string(builder.get(), OSSL_PKEY_PARAM_RSA_DIGEST,
                                          HashName(*pss->hash), 0));
    CHECK(OSSL_PARAM_BLD_push_utf8_string(builder.get(), OSSL_PKEY_PARAM_RSA_MGF1_DIGEST,
                                          HashName(pss->Mgf1Hash(*pss->hash)), 0));
    CHECK(OSSL_PARAM_BLD_push_size_t(builder.get(), OSSL_PKEY_PARAM_RSA_PSS_SALTLEN,
                                     pss->min_salt_length));
  }
  const OpenSslPtr<OSSL_PARAM, OSSL_PARAM_free> parameters(
      ABSL_DIE_IF_NULL(OSSL_PARAM_BLD_to_param(builder.get())));

  const EvpKeyContext context(
      EVP_PKEY_CTX_new_from_name(nullptr, pss ? "RSA-PSS" : "RSA", nullptr));
  const int selection = secrets != nullptr ? EVP_PKEY_KEYPAIR : EVP_PKEY_PUBLIC_KEY;
  EVP_PKEY* result = nullptr;
  CHECK_EQ(EVP_PKEY_fromdata_init(context.get()), 1);
  CHECK_EQ(EVP_PKEY_fromdata(context.get(), &result, selection, parameters.get()), 1);
  return EvpKey(result);
}

// Empty if the number is zero or absent.
SecretBytes GetNumber(const EVP_PKEY* key, const char* name) {
  BIGNUM* number = nullptr;
  if (!EVP_PKEY_get_bn_param(key, name, &number)) return {};
  return ToSecretBytes(BigNum(number).get());
}

// OpenSSL leaves out a PSS parameter that has RFC 4055's default, which for both hashes is SHA-1.
absl::StatusOr<Hash> GetPssHash(const EVP_PKEY* key, const char* parameter) {
  std::array<char, 64> name = {};
  if (!EVP_PKEY_get_utf8_string_param(key, parameter, name.data(), name.size(), nullptr)) {
    return Hash::kSha1;
  }
  // A digest's aliases are known only once it has been fetched.
  const OpenSslPtr<EVP_MD, EVP_MD_free> digest(EVP_MD_fetch(nullptr, name.data(), nullptr));
  for (const Hash hash : kAllHashes) {
    if (digest != nullptr && EVP_MD_is_a(digest.get(), HashName(hash))) return hash;
  }
  return absl::InvalidArgumentError(absl::StrCat("an RSA-PSS key bound to ", name.data(),
                                                 ", which is not supported; generate a new key"));
}

}  // namespace

EvpKey ToEvpKey(const PublicKey& key, const std::optional<PssRestrictions>& pss) {
  return BuildEvpKey(key, nullptr, pss);
}

EvpKey ToEvpKey(const PrivateKey& key, const std::optional<PssRestrictions>& pss) {
  // EVP_PKEY_fromdata reverses the primes after the second, which spoils their coefficients.
  PrivateNumbers numbers = key.ExposeSecretNumbers();
  std::ranges::reverse(std::span(numbers.factors).subspan(2));
  EvpKey built = BuildEvpKey(key.public_key(), &numbers, pss);
  const std::string last = absl::StrCat(OSSL_PKEY_PARAM_RSA_FACTOR, key.primes());
  CHECK(GetNumber(built.get(), last.c_str()) == key.ExposeSecretNumbers().factors.back().prime);
  return built;
}

absl::StatusOr<PublicKey> ToPublicKey(const EVP_PKEY* key) {
  if (!EVP_PKEY_is_a(key, "RSA") && !EVP_PKEY_is_a(key, "RSA-PSS")) {
    return absl::InvalidArgumentError(
        absl::StrCat("not an RSA key: its type is ",
                     absl::NullSafeStringView(EVP_PKEY_get0_type_name(key)), "; use an RSA key"));
  }
  return PublicKey::Create(GetNumber(key, OSSL_PKEY_PARAM_RSA_N),
                           GetNumber(key, OSSL_PKEY_PARAM_RSA_E));
}

absl::StatusOr<std::shared_ptr<const PrivateKey>> ToPrivateKey(const EVP_PKEY* key) {
  absl::StatusOr<PublicKey> public_key = ToPublicKey(key);
  if (!public_key.ok()) return public_key.status();

  PrivateNumbers numbers = {.factors = {{}, {}}};
  const auto next_prime = [&] {
    return absl::StrCat(OSSL_PKEY_PARAM_RSA_FACTOR, numbers.factors.size() + 1);
  };
  while (!GetNumber(key, next_prime().c_str()).empty()) numbers.factors.emplace_back();
  absl::Status status;
  ForEachSecret(numbers, [&](const std::string& name, SecretBytes& number) {
    number = GetNumber(key, name.c_str());
    if (!number.empty()) return;
    status.Update(absl::InvalidArgumentError(absl::StrCat(
        "the key lacks its private number ", name, "; export it whole, with its CRT values")));
  });
  if (!status.ok()) return status;
  return PrivateKey::Create(*std::move(public_key), numbers);
}

absl::StatusOr<std::optional<PssRestrictions>> ToPssRestrictions(const EVP_PKEY* key) {
  if (!EVP_PKEY_is_a(key, "RSA-PSS")) return std::nullopt;
  // A key with parameters always reports its salt.
  int salt_length = 0;
  if (!EVP_PKEY_get_int_param(key, OSSL_PKEY_PARAM_RSA_PSS_SALTLEN, &salt_length)) {
    return PssRestrictions();
  }
  const absl::StatusOr<Hash> hash = GetPssHash(key, OSSL_PKEY_PARAM_RSA_DIGEST);
  if (!hash.ok()) return hash.status();
  const absl::StatusOr<Hash> mgf1_hash = GetPssHash(key, OSSL_PKEY_PARAM_RSA_MGF1_DIGEST);
  if (!mgf1_hash.ok()) return mgf1_hash.status();
  return PssRestrictions{*hash, *mgf1_hash, static_cast<size_t>(salt_length)};
}

SecretBytes ToPem(const PrivateKey& key, const std::optional<PssRestrictions>& pss,
                  std::optional<ByteView> passphrase) {
  const Bio bio(ABSL_DIE_IF_NULL(BIO_new(BIO_s_secmem())));
  const char* phrase = passphrase && !passphrase->empty() ? AsText(*passphrase).data() : "";
  CHECK(PEM_write_bio_PKCS8PrivateKey(
      bio.get(), ToEvpKey(key, pss).get(), passphrase ? EVP_aes_256_cbc() : nullptr, phrase,
      passphrase ? static_cast<int>(passphrase->size()) : 0, nullptr, nullptr));
  const std::string_view text = Written(bio);
  return {text.begin(), text.end()};
}

}  // namespace stampede
