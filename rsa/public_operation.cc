#include "rsa/public_operation.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/rsa.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "absl/log/check.h"
#include "rsa/evp_key.h"

namespace stampede {
namespace {

const EVP_MD* DigestOf(std::optional<Hash> hash) {
  return hash ? EVP_get_digestbyname(HashName(*hash)) : nullptr;
}

bool Configure(EVP_PKEY_CTX* context, const Scheme& scheme) {
  const bool signs = scheme.operation != Purpose::kDecrypt;
  if ((signs ? EVP_PKEY_verify_init(context) : EVP_PKEY_encrypt_init(context)) <= 0) return false;
  if (!scheme.padding) return EVP_PKEY_CTX_set_rsa_padding(context, RSA_NO_PADDING) > 0;
  if (signs && EVP_PKEY_CTX_set_signature_md(context, DigestOf(scheme.hash)) <= 0) return false;
  if (scheme.padding == Padding::kPkcs1v15) {
    return EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_PADDING) > 0;
  }
  const int padding = signs ? RSA_PKCS1_PSS_PADDING : RSA_PKCS1_OAEP_PADDING;
  return EVP_PKEY_CTX_set_rsa_padding(context, padding) > 0 &&
         (signs || EVP_PKEY_CTX_set_rsa_oaep_md(context, DigestOf(scheme.hash)) > 0) &&
         (!scheme.mgf1_hash ||
          EVP_PKEY_CTX_set_rsa_mgf1_md(context, DigestOf(scheme.mgf1_hash)) > 0);
}

}  // namespace

PublicOperation::PublicOperation(const PublicKey& key, const Scheme& scheme)
    : context_(EVP_PKEY_CTX_new(ToEvpKey(key).get(), nullptr)),
      size_(key.size()),
      padding_(scheme.padding) {
  CHECK(context_ != nullptr && Configure(context_.get(), scheme));
}

bool PublicOperation::Verify(ByteView digest, ByteView signature, std::optional<size_t> salt_length,
                             size_t least_salt) {
  const auto has = [&](size_t length) {
    return VerifyWith(digest, signature, static_cast<int>(std::min(length, size_)));
  };
  if (salt_length) return *salt_length >= least_salt && has(*salt_length);
  if (!VerifyWith(digest, signature, RSA_PSS_SALTLEN_AUTO)) return false;
  // OpenSSL does not say which length it found.
  return least_salt == 0 || has(least_salt) ||
         std::ranges::none_of(std::views::iota(size_t{0}, least_salt), has);
}

bool PublicOperation::VerifyWith(ByteView digest, ByteView signature, int salt) {
  CHECK(padding_ != Padding::kPss || EVP_PKEY_CTX_set_rsa_pss_saltlen(context_.get(), salt) > 0);
  // OpenSSL alone would pass a PSS signature that has lost a leading zero.
  const bool valid = signature.size() == size_ &&
                     EVP_PKEY_verify(context_.get(), signature.data(), signature.size(),
                                     digest.data(), digest.size()) == 1;
  ERR_clear_error();
  return valid;
}

Bytes PublicOperation::Encrypt(ByteView plaintext, ByteView label) {
  if (padding_ == Padding::kOaep) {
    // OpenSSL copies it, and refuses a null pointer.
    const std::array parameters = {
        OSSL_PARAM_construct_octet_string(
            OSSL_ASYM_CIPHER_PARAM_OAEP_LABEL,
            const_cast<char*>(label.empty() ? "" : AsText(label).data()), label.size()),
        OSSL_PARAM_construct_end()};
    CHECK_EQ(EVP_PKEY_CTX_set_params(context_.get(), parameters.data()), 1);
  }
  Bytes ciphertext(size_);
  size_t size = size_;
  CHECK_EQ(EVP_PKEY_encrypt(context_.get(), ciphertext.data(), &size, plaintext.data(),
                            plaintext.size()),
           1);
  return ciphertext;
}

}  // namespace stampede
