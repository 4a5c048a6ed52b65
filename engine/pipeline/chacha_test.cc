#include "engine/pipeline/chacha.h"

#include <gtest/gtest.h>
#include <openssl/evp.h>

#include <array>
#include <cstdint>

#include "base/openssl.h"

namespace stampede::engine {
namespace {

TEST(ChaChaTest, AgreesWithOpenSsl) {
  const uint32_t key[8] = {1, 0xffffffff, 0x01234567, 0x89abcdef, 5, 6, 0x80000000, 8};
  for (const uint32_t counter : {0U, 1U, 25343U}) {
    std::array<uint32_t, kChaChaWords> ours, theirs = {};
    ChaCha20(key, counter, ours.data());

    const uint32_t counter_and_nonce[4] = {counter};
    const OpenSslPtr<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free> cipher(EVP_CIPHER_CTX_new());
    auto* stream = reinterpret_cast<uint8_t*>(theirs.data());
    int written = 0;
    ASSERT_TRUE(EVP_EncryptInit(cipher.get(), EVP_chacha20(), reinterpret_cast<const uint8_t*>(key),
                                reinterpret_cast<const uint8_t*>(counter_and_nonce)));
    ASSERT_TRUE(EVP_EncryptUpdate(cipher.get(), stream, &written, stream, sizeof theirs));
    EXPECT_EQ(ours, theirs);
  }
}

}  // namespace
}  // namespace stampede::engine
