#include "base/openssl.h"

#include "absl/log/check.h"
#include "absl/log/die_if_null.h"

namespace stampede {
namespace {

template <class Container>
Container ToBigEndian(const BIGNUM* number) {
  Container bytes(BN_num_bytes(number));
  BN_bn2bin(number, bytes.data());
  return bytes;
}

}  // namespace

BigNumContext NewBigNumContext() { return BigNumContext(ABSL_DIE_IF_NULL(BN_CTX_new())); }

BigNum NewBigNum(uint64_t value) {
  BigNum number(ABSL_DIE_IF_NULL(BN_new()));
  CHECK(BN_set_word(number.get(), value));
  return number;
}

BigNum ToBigNum(ByteView big_endian) {
  BigNum number = NewBigNum();
  CHECK(BN_bin2bn(big_endian.data(), static_cast<int>(big_endian.size()), number.get()));
  return number;
}

BigNum ToSecretBigNum(ByteView big_endian) {
  // A "secure" number makes OpenSSL wipe the copies that it takes for parameter lists.
  BigNum number(ABSL_DIE_IF_NULL(BN_secure_new()));
  BN_set_flags(number.get(), BN_FLG_CONSTTIME);
  CHECK(BN_bin2bn(big_endian.data(), static_cast<int>(big_endian.size()), number.get()));
  return number;
}

Bytes ToBytes(const BIGNUM* number) { return ToBigEndian<Bytes>(number); }

SecretBytes ToSecretBytes(const BIGNUM* number) { return ToBigEndian<SecretBytes>(number); }

Bio NewReadingBio(ByteView bytes) {
  // OpenSSL refuses a null pointer, which an empty view may hold.
  const void* data = bytes.empty() ? static_cast<const void*>("") : bytes.data();
  return Bio(ABSL_DIE_IF_NULL(BIO_new_mem_buf(data, static_cast<int>(bytes.size()))));
}

Bio NewWritingBio() { return Bio(ABSL_DIE_IF_NULL(BIO_new(BIO_s_mem()))); }

std::string_view Written(const Bio& bio) {
  char* text = nullptr;
  const size_t size = BIO_get_mem_data(bio.get(), &text);
  return {text, size};
}

}  // namespace stampede
