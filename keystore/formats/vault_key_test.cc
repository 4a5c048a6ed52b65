#include "keystore/formats/vault_key.h"

#include <gmock/gmock.h>

#include <string>

namespace stampede {
namespace {

TEST(VaultKeyTest, ABackupInATableIsRecognisedWhateverItsLength) {
  for (size_t extra = 0; extra < 4; ++extra) {
    const std::string table =
        "Key       Value\n---       -----\nbackup    eyJwb2xpY3ki" + std::string(extra, 'A') + "\n";
    const auto history = ParseVaultKey(AsBytes(table));
    ASSERT_TRUE(history.has_value()) << extra;
    EXPECT_THAT(history->status().message(), testing::HasSubstr("vault read -format=json"));
  }
}

}  // namespace
}  // namespace stampede
