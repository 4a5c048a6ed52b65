#include "rsa/public_operation.h"

#include <openssl/err.h>
#include <openssl/rsa.h>

#include <algorithm>

#include "absl/log/check.h"
#include "rsa/evp_key.h"

namespace stampede {
namespace {

bool Configure(EVP_PKEY_CTX* context, const Scheme& scheme, const PssRestrictions& pss) {
  const bool signs = scheme.operation != Purpose::kDecrypt;
  if ((signs ? EVP_PKEY_verify_init(context) : EVP_PKEY_encrypt_init(context)) <= 0) return false;
  if (!scheme.padding) return EVP_PKEY_CTX_set_rsa_padding(context, RSA_NO_PADDING) > 0;
  const EVP_MD* hash = scheme.hash ? EVP_get_digestbyname(HashName(*scheme.hash)) : nullptr;
  if (signs && EVP_PKEY_CTX_set_signature_md(context, hash) <= 0) return false;
  switch (*scheme.padding) {
    case Padding::kPkcs1v15:
      return EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_PADDING) > 0;
    case Padding::kPss:
      return EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_PSS_PADDING) > 0 &&
             (!pss.mgf1_hash || EVP_PKEY_CTX_set_rsa_mgf1_md(
                                    context, EVP_get_digestbyname(HashName(*pss.mgf1_hash))) > 0);
    case Padding::kOaep:
      return EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_OAEP_PADDING) > 0 &&
             EVP_PKEY_CTX_set_rsa_oaep_md(context, hash) > 0;
  }
  return false;
}

}  // namespace

PublicOperation::PublicOperation(const PublicKey& key, const Scheme& scheme,
                                 const std::optional<PssRestrictions>& pss)
    : context_(EVP_PKEY_CTX_new(ToEvpKey(key).get(), nullptr)),
      size_(key.size()),
      is_pss_(scheme.padding == Padding::kPss) {
  CHECK(context_ != nullptr && Configure(context_.get(), scheme, pss.value_or(PssRestrictions())));
}

bool PublicOperation::Verify(ByteView digest, ByteView signature,
                             std::optional<size_t> salt_length) {
  const int salt =
      salt_length ? static_cast<int>(std::min(*salt_length, size_)) : RSA_PSS_SALTLEN_AUTO;
  CHECK(!is_pss_ || EVP_PKEY_CTX_set_rsa_pss_saltlen(context_.get(), salt) > 0);
  // OpenSSL alone would pass a PSS signature that has lost a leading zero.
  const bool valid = signature.size() == size_ &&
                     EVP_PKEY_verify(context_.get(), signature.data(), signature.size(),
                                     digest.data(), digest.size()) == 1;
  ERR_clear_error();
  return valid;
}

Bytes PublicOperation::Encrypt(ByteView plaintext) {
  Bytes ciphertext(size_);
  size_t size = size_;
  CHECK_EQ(EVP_PKEY_encrypt(context_.get(), ciphertext.data(), &size, plaintext.data(),
                            plaintext.size()),
           1);
  return ciphertext;
}

}  // namespace stampede
