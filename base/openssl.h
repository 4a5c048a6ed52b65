#pragma once

#include <openssl/bio.h>
#include <openssl/bn.h>
#include <openssl/evp.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string_view>

#include "base/secret_bytes.h"

// Owners of OpenSSL's objects. Like operator new, the makers end the process without memory.

namespace stampede {

template <auto Free>
struct FreeWith {
  template <class T>
  void operator()(T* object) const {
    Free(object);
  }
};
template <class T, auto Free>
using OpenSslPtr = std::unique_ptr<T, FreeWith<Free>>;

using BigNum = OpenSslPtr<BIGNUM, BN_clear_free>;
using BigNumContext = OpenSslPtr<BN_CTX, BN_CTX_free>;  // Wipes its numbers too.
using Bio = OpenSslPtr<BIO, BIO_free_all>;
using EvpKey = OpenSslPtr<EVP_PKEY, EVP_PKEY_free>;
using EvpKeyContext = OpenSslPtr<EVP_PKEY_CTX, EVP_PKEY_CTX_free>;

BigNumContext NewBigNumContext();
BigNum NewBigNum(uint64_t value = 0);
BigNum ToBigNum(ByteView big_endian);
// Flagged BN_FLG_CONSTTIME.
BigNum ToSecretBigNum(ByteView big_endian);

// Big-endian, with no leading zeros.
Bytes ToBytes(const BIGNUM* number);
SecretBytes ToSecretBytes(const BIGNUM* number);

// Calls one of OpenSSL's i2d functions. Empty if that fails.
template <class Encode, class T>
Bytes ToDer(Encode i2d, T* object) {
  Bytes der(std::max(0, i2d(object, nullptr)));
  uint8_t* next = der.data();
  if (!der.empty()) i2d(object, &next);
  return der;
}

// Reads `bytes`, which outlive it.
Bio NewReadingBio(ByteView bytes);
// Gathers what is written to it, in memory that is not wiped.
Bio NewWritingBio();
// What a BIO in memory holds, until the next write.
std::string_view Written(const Bio& bio);

}  // namespace stampede
