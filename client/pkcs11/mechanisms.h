#pragma once

#include <p11-kit/pkcs11.h>

#include <array>
#include <cstdint>

namespace stampede::pkcs11 {

// What PKCS#11 calls one hash, and the mechanisms that sign with it.
struct HashNames {
  CK_MECHANISM_TYPE digest;
  CK_RSA_PKCS_MGF_TYPE mask;
  CK_MECHANISM_TYPE pkcs1v15, pss;
};

// In the order of rsa/hash.h. Messages name a hash by its place here.
inline constexpr std::array<HashNames, 5> kHashes = {{
    {CKM_SHA_1, CKG_MGF1_SHA1, CKM_SHA1_RSA_PKCS, CKM_SHA1_RSA_PKCS_PSS},
    {CKM_SHA224, CKG_MGF1_SHA224, CKM_SHA224_RSA_PKCS, CKM_SHA224_RSA_PKCS_PSS},
    {CKM_SHA256, CKG_MGF1_SHA256, CKM_SHA256_RSA_PKCS, CKM_SHA256_RSA_PKCS_PSS},
    {CKM_SHA384, CKG_MGF1_SHA384, CKM_SHA384_RSA_PKCS, CKM_SHA384_RSA_PKCS_PSS},
    {CKM_SHA512, CKG_MGF1_SHA512, CKM_SHA512_RSA_PKCS, CKM_SHA512_RSA_PKCS_PSS},
}};
inline constexpr uint8_t kNoHash = kHashes.size();

// The place of the hash that has `name` in that column, or kNoHash.
constexpr uint8_t HashWith(CK_ULONG HashNames::* column, CK_ULONG name) {
  uint8_t hash = 0;
  while (hash < kNoHash && kHashes[hash].*column != name) ++hash;
  return hash;
}

// What a mechanism can do. 0 for one that the token lacks.
constexpr CK_FLAGS UsesOf(CK_MECHANISM_TYPE mechanism) {
  const bool signs = mechanism == CKM_RSA_PKCS || mechanism == CKM_RSA_PKCS_PSS ||
                     HashWith(&HashNames::pkcs1v15, mechanism) != kNoHash ||
                     HashWith(&HashNames::pss, mechanism) != kNoHash;
  const bool decrypts = mechanism == CKM_RSA_PKCS || mechanism == CKM_RSA_PKCS_OAEP;
  return (signs ? CKF_SIGN | CKF_VERIFY : 0) | (decrypts ? CKF_ENCRYPT | CKF_DECRYPT : 0);
}

}  // namespace stampede::pkcs11
