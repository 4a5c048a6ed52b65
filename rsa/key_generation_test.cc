#include "rsa/key_generation.h"

#include <gtest/gtest.h>

#include "base/status_matchers.h"
#include "rsa/evp_key.h"

namespace stampede {
namespace {

TEST(GenerateKeyTest, MakesAKeyOfTheExactSizeThatOpenSslAccepts) {
  for (const int bits : {2048, 2050}) {
    const auto key = GenerateKey(bits).value();
    EXPECT_EQ(key->public_key().bits(), bits);
    EXPECT_EQ(key->public_key().exponent(), 65537);
    const EvpKeyContext context(EVP_PKEY_CTX_new(ToEvpKey(*key).get(), nullptr));
    EXPECT_EQ(EVP_PKEY_check(context.get()), 1);
  }
}

TEST(GenerateKeyTest, RefusesOtherSizes) {
  for (const int bits : {-2048, 0, 2046, 2047, 2049, 8194}) {
    EXPECT_THAT(GenerateKey(bits), IsRefusedWith("even and from 2048 to 8192"));
  }
}

}  // namespace
}  // namespace stampede
