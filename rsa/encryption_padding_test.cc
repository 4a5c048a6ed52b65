#include "rsa/encryption_padding.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <openssl/rsa.h>

#include <algorithm>
#include <numeric>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "rsa/evp_key.h"
#include "rsa/test_keys.h"

namespace stampede {
namespace {

Bytes Message(size_t size) {
  Bytes message(size);
  std::iota(message.begin(), message.end(), 0);  // Starts with 00 01, like a padding's end.
  return message;
}

// The block that OpenSSL's OAEP encryption makes of `message`.
Bytes OpenSslOaepBlock(const PrivateKey& key, const OaepParameters& parameters, ByteView message) {
  const EvpKeyContext context(EVP_PKEY_CTX_new(ToEvpKey(key).get(), nullptr));
  CHECK_EQ(EVP_PKEY_encrypt_init(context.get()), 1);
  CHECK_EQ(EVP_PKEY_CTX_set_rsa_padding(context.get(), RSA_PKCS1_OAEP_PADDING), 1);
  CHECK_EQ(EVP_PKEY_CTX_set_rsa_oaep_md_name(context.get(), HashName(parameters.hash), nullptr), 1);
  CHECK_EQ(
      EVP_PKEY_CTX_set_rsa_mgf1_md_name(context.get(), HashName(parameters.mgf1_hash), nullptr), 1);
  if (const ByteView label = parameters.label; !label.empty()) {
    CHECK_EQ(EVP_PKEY_CTX_set0_rsa_oaep_label(
                 context.get(), OPENSSL_memdup(label.data(), label.size()), std::ssize(label)),
             1);
  }
  Bytes ciphertext(key.public_key().size());
  size_t size = ciphertext.size();
  CHECK_EQ(
      EVP_PKEY_encrypt(context.get(), ciphertext.data(), &size, message.data(), message.size()), 1);
  return ReferencePrivateOperation(key, ciphertext);
}

std::optional<Bytes> Oaep(const OaepParameters& parameters, Bytes block) {
  const auto [good, message] = DecodeOaep(parameters, block);
  if (!good) return std::nullopt;
  return Bytes(message.begin(), message.end());
}

TEST(OaepTest, DecodesOpenSslsBlocksForEveryPairOfHashes) {
  for (const auto& key : {TestKey(1024, 1024), TestKey(1025, 1024)}) {
    for (const Hash hash : kAllHashes) {
      for (const Hash mgf1_hash : kAllHashes) {
        const OaepParameters parameters = {hash, mgf1_hash, AsBytes("label")};
        const size_t longest = key->public_key().size() - 2 * DigestSize(hash) - 2;
        for (const size_t size : {size_t{0}, size_t{32}, longest}) {
          EXPECT_EQ(Oaep(parameters, OpenSslOaepBlock(*key, parameters, Message(size))),
                    Message(size))
              << HashName(hash) << " " << HashName(mgf1_hash) << " " << size;
        }
      }
    }
  }
}

TEST(OaepTest, FindsTheSeparatorAtEveryPlace) {
  const OaepParameters parameters = {Hash::kSha256, Hash::kSha256, {}};
  for (size_t size = 0; size <= 256 - 2 * 32 - 2; ++size) {
    EXPECT_EQ(Oaep(parameters, OpenSslOaepBlock(*TestKey(1024, 1024), parameters, Message(size))),
              Message(size));
  }
}

TEST(OaepTest, EachParameterMustMatch) {
  const Bytes block =
      OpenSslOaepBlock(*TestKey(1024, 1024), {Hash::kSha256, Hash::kSha1, {}}, Message(16));
  EXPECT_EQ(Oaep({Hash::kSha256, Hash::kSha1, {}}, block), Message(16));
  EXPECT_EQ(Oaep({Hash::kSha1, Hash::kSha1, {}}, block), std::nullopt);
  EXPECT_EQ(Oaep({Hash::kSha256, Hash::kSha256, {}}, block), std::nullopt);
  EXPECT_EQ(Oaep({Hash::kSha256, Hash::kSha1, AsBytes("label")}, block), std::nullopt);
}

TEST(OaepTest, AnyOneWrongByteOfThePaddingIsRefused) {
  const OaepParameters parameters = {Hash::kSha256, Hash::kSha256, {}};
  Bytes plain = OpenSslOaepBlock(*TestKey(1024, 1024), parameters, {});
  DecodeOaep(parameters, plain);  // Leaves the block unmasked.
  const auto masked = [](Bytes block) {
    const std::span seed = std::span(block).subspan(1, 32), data = std::span(block).subspan(33);
    XorWithMgf1(Hash::kSha256, seed, data);
    XorWithMgf1(Hash::kSha256, data, seed);
    return block;
  };
  ASSERT_EQ(Oaep(parameters, masked(plain)), Bytes());

  for (size_t i = 0; i < plain.size(); ++i) {
    if (i >= 1 && i <= 32) continue;  // Any seed is good.
    Bytes damaged = plain;
    damaged[i] ^= 0x80;
    EXPECT_EQ(Oaep(parameters, masked(damaged)), std::nullopt) << i;
  }
  plain.back() = 0;
  EXPECT_EQ(Oaep(parameters, masked(plain)), std::nullopt) << "no separator";
}

// Decodes `block`, and expects the same as OpenSSL gets from its ciphertext.
Bytes Pkcs1v15(const PrivateKey& key, Bytes block) {
  const Bytes ciphertext = ReferencePublicOperation(key.public_key(), block);
  const EvpKeyContext context(EVP_PKEY_CTX_new(ToEvpKey(key).get(), nullptr));
  Bytes expected(block.size());
  size_t size = expected.size();
  CHECK_EQ(EVP_PKEY_decrypt_init(context.get()), 1);
  CHECK_EQ(
      EVP_PKEY_decrypt(context.get(), expected.data(), &size, ciphertext.data(), ciphertext.size()),
      1);
  expected.resize(size);

  const ByteView view = DecodePkcs1v15(key, ciphertext, block);
  Bytes plaintext(view.begin(), view.end());
  EXPECT_EQ(plaintext, expected);
  return plaintext;
}

Bytes Pkcs1v15Block(ByteView message) {
  Bytes block(256, 0xaa);
  block[0] = 0;
  block[1] = 2;
  block[255 - message.size()] = 0;
  std::ranges::copy(message, block.end() - std::ssize(message));
  return block;
}

TEST(Pkcs1v15DecodingTest, NeedsEightBytesOfPadding) {
  const auto key = TestKey(1024, 1024);
  for (const size_t size : {0, 1, 48, 245}) {
    EXPECT_EQ(Pkcs1v15(*key, Pkcs1v15Block(Message(size))), Message(size));
  }
  for (const size_t size : {246, 253}) {
    EXPECT_NE(Pkcs1v15(*key, Pkcs1v15Block(Message(size))), Message(size));
  }
}

TEST(Pkcs1v15DecodingTest, ABadHeaderOrNoSeparatorGivesASubstitute) {
  const Bytes message(48, 0x55);
  for (const size_t i : {0, 1, 255 - 48}) {
    Bytes block = Pkcs1v15Block(message);
    block[i] = 1;
    EXPECT_NE(Pkcs1v15(*TestKey(1024, 1024), block), message) << i;
  }
}

TEST(Pkcs1v15DecodingTest, SubstitutesAgreeWithOpenSslAtEverySize) {
  // At 266 bytes the bound on a substitute's length is a power of two.
  for (const auto& key : {TestKey(1024, 1023), TestKey(1024, 1024), TestKey(1025, 1024),
                          TestKey(1064, 1064), TestKey(1536, 1536)}) {
    for (int seed = 0; seed < 20; ++seed) {
      SCOPED_TRACE(absl::StrCat(key->public_key().bits(), " bits, seed ", seed));
      Pkcs1v15(*key, TestInput(key->public_key(), seed));
    }
  }
}

TEST(Pkcs1v15DecodingTest, SubstituteDependsOnDAsStored) {
  const auto key = TestKey(1024, 1024);
  // Adding (p - 1)(q - 1) / 2, a multiple of lambda(n), gives an equivalent d.
  PrivateNumbers numbers = key->ExposeSecretNumbers();
  const BigNum d = ToBigNum(key->public_key().modulus());
  ASSERT_TRUE(BN_sub(d.get(), d.get(), ToBigNum(numbers.factors[0].prime).get()) &&
              BN_sub(d.get(), d.get(), ToBigNum(numbers.factors[1].prime).get()) &&
              BN_add_word(d.get(), 1) && BN_rshift1(d.get(), d.get()) &&
              BN_add(d.get(), d.get(), ToBigNum(numbers.d).get()));
  numbers.d = ToSecretBytes(d.get());
  const auto twin = PrivateKey::Create(key->public_key(), numbers);
  ASSERT_TRUE(twin.ok()) << twin.status();

  const Bytes block = TestInput(key->public_key(), 0);
  EXPECT_NE(Pkcs1v15(*key, block), Pkcs1v15(**twin, block));
}

}  // namespace
}  // namespace stampede
