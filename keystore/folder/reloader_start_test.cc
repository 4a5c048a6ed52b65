#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "base/status_matchers.h"
#include "keystore/folder/folder_fixture.h"
#include "keystore/folder/reloader.h"
#include "rsa/evp_key.h"
#include "rsa/public_key_encoding.h"
#include "rsa/test_keys.h"

namespace stampede {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;

class StartTest : public FolderFixture {
 protected:
  absl::StatusOr<std::shared_ptr<const Snapshot>> Load() const {
    const KeyReload first = KeyReloader(folders_, nullptr).Reload();
    if (!first.errors.empty()) return absl::InvalidArgumentError(Lines(first.errors));
    return first.snapshot;
  }
  StoredVersion FirstVersion() const { return Load().value()->Find("k")->versions.at(0); }
  std::string Warnings() const {
    const KeyReload first = KeyReloader(folders_, nullptr).Reload();
    EXPECT_EQ(Lines(first.errors), "");
    return Lines(first.warnings);
  }
};

TEST_F(StartTest, KeysFromAllFoldersAreInOrderOfName) {
  EXPECT_TRUE(Load().value()->keys().empty());
  Write("a/wrap.KEY", Pem(0));
  Write("a/wrap.Yml", "purpose: decrypt");
  Write("b/jwt.v3.pem", Pem(1));
  const auto snapshot = Load().value();

  ASSERT_EQ(snapshot->keys().size(), 2);
  const StoredKey& jwt = snapshot->keys()[0];
  EXPECT_EQ(snapshot->Find("jwt"), &jwt);
  EXPECT_EQ(snapshot->Find("JWT"), nullptr);
  EXPECT_EQ(jwt.policy, Policy::Default(Purpose::kSign));
  EXPECT_EQ(jwt.primary, 3);
  EXPECT_EQ(jwt.versions.at(0).key->public_key(), Key(1)->public_key());
  EXPECT_EQ(jwt.versions.at(0).kid, KeyId(Key(1)->public_key()));
  EXPECT_EQ(snapshot->Find("wrap")->policy.purpose, Purpose::kDecrypt);
}

TEST_F(StartTest, ThePolicyChoosesAmongVersions) {
  Write("a/k.pem", Pem(0));
  Write("a/k.v10.pem", Pem(1));
  Write("a/k.v2.pem", Pem(2));
  EXPECT_THAT(Load(), IsRefusedWith("a/k.yaml: key k has several versions"));
  Write("a/k.yaml", "primary: 3");
  EXPECT_THAT(Load(),
              IsRefusedWith("a/k.yaml: the primary is version 3, but there is no k.v3.pem"));

  Write("a/k.yaml", "primary: 2\ndisabled: [1, 5]");
  const auto snapshot = Load().value();
  const StoredKey& key = *snapshot->Find("k");
  EXPECT_EQ(key.primary, 2);
  EXPECT_FALSE(key.FindVersion(1)->enabled);
  EXPECT_TRUE(key.FindVersion(2)->enabled);
  EXPECT_EQ(key.FindVersion(10)->key->public_key(), Key(1)->public_key());
  for (const uint32_t version : {0, 5, 11}) EXPECT_EQ(key.FindVersion(version), nullptr);
}

TEST_F(StartTest, AKeysOnlyVersionCanBeDisabled) {
  Write("a/k.pem", Pem());
  Write("a/k.yaml", "disabled: [1]");
  EXPECT_FALSE(Load().value()->Find("k")->FindVersion(1)->enabled);
}

TEST_F(StartTest, ASuspendedKeyIsValidWithOrWithoutItsFiles) {
  Write("a/bare.pem", Pem(2));
  for (const char* policy : {"primary: 2\ndisabled: [1, 2]", "disabled: [1, 2]"}) {
    Write("a/k.pem", Pem(0));
    Write("a/k.v2.pem", Pem(1));
    Write("a/k.yaml", policy);
    EXPECT_FALSE(Load().value()->Find("k")->FindVersion(2)->enabled);
    Remove("a/k.v2.pem");
    EXPECT_FALSE(FirstVersion().enabled);
    Remove("a/k.pem");
    EXPECT_EQ(Load().value()->Find("k"), nullptr);
  }
}

TEST_F(StartTest, ARecordedPurposeNeedsAPolicyThatAgrees) {
  Write("a/k.pem", "Stampede purpose: decrypt\n" + Pem());
  EXPECT_THAT(Load(), IsRefusedWith("a/k.pem: it was made for the purpose decrypt"));
  for (const char* policy : {"primary: 1", "purpose: sign", "purpose: blind_sign"}) {
    Write("a/k.yaml", policy);
    EXPECT_THAT(Load(), IsRefusedWith("a/k.pem: it was made for the purpose decrypt"));
  }
  Write("a/k.yaml", "purpose: decrypt");
  EXPECT_TRUE(FirstVersion().enabled);
}

TEST_F(StartTest, AJwkThatIsNotForSigningIsSuspendedUnlessItsPolicyStatesAPurpose) {
  for (const char* marks : {R"("use": "enc")", R"("key_ops": ["verify"])", R"("alg": "RSA-OAEP")",
                            R"("alg": "ES256")", R"("use": "sig", "key_ops": ["decrypt"])"}) {
    Write("a/k.jwk", Jwk(marks));
    Write("a/k.yaml", "primary: 1");
    EXPECT_FALSE(FirstVersion().enabled) << marks;
    Remove("a/k.yaml");
    EXPECT_THAT(Warnings(), testing::HasSubstr("a/k.jwk: suspended, since its use"));
    for (const char* policy : {"purpose: sign", "purpose: decrypt"}) {
      Write("a/k.yaml", policy);
      EXPECT_TRUE(FirstVersion().enabled) << marks << policy;
    }
  }
}

TEST_F(StartTest, AJwksAlgNarrowsOnlyWhatThePolicyLeavesUnsaid) {
  Write("a/k.jwk", Jwk(R"("use": "sig", "key_ops": ["sign"], "alg": "PS384")"));
  EXPECT_TRUE(FirstVersion().enabled);
  EXPECT_EQ(FirstVersion().only_padding, Padding::kPss);
  EXPECT_EQ(FirstVersion().only_hash, Hash::kSha384);
  Write("a/k.yaml", "hashes: sha256");
  EXPECT_EQ(FirstVersion().only_padding, Padding::kPss);
  EXPECT_EQ(FirstVersion().only_hash, std::nullopt);
  Write("a/k.yaml", "alg: RS256");
  EXPECT_EQ(FirstVersion().only_padding, std::nullopt);

  Write("a/k.jwk", Jwk(R"("alg": "RSA1_5")"));
  Write("a/k.yaml", "purpose: decrypt");
  EXPECT_THAT(Warnings(), testing::HasSubstr("suspended, since its alg has a padding"));
  Write("a/k.yaml", "purpose: decrypt\npaddings: pkcs1v15");
  EXPECT_TRUE(FirstVersion().enabled);
}

TEST_F(StartTest, ReadsAKubernetesSecretAndIgnoresOtherFiles) {
  Write("a/..2030_01_01/k.pem", Pem());
  fs::create_directory_symlink("..2030_01_01", root_ / "a/..data");
  fs::create_symlink("..data/k.pem", root_ / "a/k.pem");
  for (const char* file : {"a/.old.pem", "a/k.pem.bak", "a/README", "a/retired/x.pem"}) {
    Write(file, "junk");
  }
  EXPECT_EQ(Load().value()->keys().size(), 1);
}

TEST_F(StartTest, TwoFilesForOneVersionAreBothNamed) {
  Write("a/k.pem", Pem());
  Write("a/k.v1.key", Pem());
  EXPECT_THAT(Load(), AllOf(IsRefusedWith("a/k.v1.key: a second file"), IsRefusedWith("a/k.pem")));
}

TEST_F(StartTest, AKeyHasOnePolicyAndAPolicyAKey) {
  Write("a/k.yaml", "purpose: sign");
  EXPECT_THAT(Warnings(), testing::HasSubstr("a/k.yaml: a policy with no key"));
  Write("a/kk.pem", Pem(1));
  EXPECT_THAT(Load(), IsRefusedWith("a/k.yaml: a policy with no key, while key kk has no policy"));
  Write("a/k.pem", Pem());
  Write("a/k.yml", "purpose: sign");
  EXPECT_THAT(Load(), IsRefusedWith("a/k.yml: a second policy"));
}

TEST_F(StartTest, ANameBelongsToOneFolder) {
  Write("a/k.pem", Pem(0));
  Write("b/k.v2.pem", Pem(1));
  Write("b/k.yaml", "primary: 1");
  EXPECT_THAT(Load(), AllOf(IsRefusedWith("b/k.v2.pem: key k also has files in"),
                            IsRefusedWith("b/k.yaml: key k also has files in")));
}

TEST_F(StartTest, AModulusHasOnePurposeWhateverItsExponentOrState) {
  Write("a/one.pem", Pem(0));
  Write("b/two.pem", TestPem(*KeyFromPrimes(PrimesOf(*Key(0)), 65539)));
  EXPECT_TRUE(Load().ok());
  Write("b/two.yaml", "purpose: decrypt\ndisabled: [1]");
  EXPECT_THAT(Load(), AllOf(IsRefusedWith("b/two.pem: its purpose is decrypt"),
                            IsRefusedWith("a/one.pem has the same modulus")));
}

TEST_F(StartTest, APassphraseFileIsFoundFromThePolicysFolder) {
  Write("a/k.pem", AsText(ToPem(*Key(0), std::nullopt, AsBytes("sesame"))));
  EXPECT_THAT(Load(), IsRefusedWith("a/k.pem: it needs a passphrase"));
  Write("a/k.yaml", "passphrase_file: ../secrets/hunter2");
  EXPECT_THAT(Load(), AllOf(IsRefusedWith("a/k.yaml: its passphrase_file does not exist"),
                            testing::Not(IsRefusedWith("hunter2"))));
  Write("secrets/hunter2", "sesame \n");
  EXPECT_THAT(Load(), IsRefusedWith("a/k.pem: the passphrase is wrong"));
  Write("secrets/hunter2", "sesame\r\n");
  EXPECT_EQ(Load().value()->Find("k")->versions.at(0).kid, KeyId(Key(0)->public_key()));
  Write("a/k.yaml", "passphrase_file: " + (root_ / "secrets/hunter2").native());
  EXPECT_TRUE(Load().ok());
}

TEST_F(StartTest, APssKeyNeedsAPolicyThatLetsItSign) {
  const PssRestrictions pss = {Hash::kSha1, Hash::kSha1, 256 - 20 - 2};
  Write("a/k.pem", AsText(ToPem(*Key(0), pss)));
  EXPECT_THAT(Load(), IsRefusedWith("a/k.pem: an RSA-PSS key bound to sha1; list that"));
  for (const char* policy : {"purpose: decrypt", "paddings: pkcs1v15"}) {
    Write("a/k.yaml", policy);
    EXPECT_THAT(Load(), IsRefusedWith("a/k.pem: an RSA-PSS key only signs"));
  }
  for (const char* policy : {"purpose: blind_sign", "hashes: sha1"}) {
    Write("a/k.yaml", policy);
    EXPECT_EQ(Load().value()->Find("k")->versions.at(0).pss, pss);
  }
  Write("a/k.pem", AsText(ToPem(*Key(0), {{pss.hash, pss.hash, pss.min_salt_length + 1}})));
  EXPECT_THAT(Load(), IsRefusedWith("least salt does not fit"));
}

TEST_F(StartTest, AFileHasAtMostOneMebibyte) {
  std::string contents = Pem();
  contents.resize(1 << 20, '\n');
  Write("a/k.pem", contents);
  EXPECT_TRUE(Load().ok());
  Write("a/k.pem", contents + "\n");
  EXPECT_THAT(Load(), IsRefusedWith("a/k.pem: its 1048577 bytes exceed the limit of 1 MiB"));
}

TEST_F(StartTest, EachBadFileIsNamedWithItsCause) {
  ASSERT_EQ(mkfifo((root_ / "a/pipe.pem").c_str(), 0600), 0);
  fs::create_directory(root_ / "a/folder.pem");
  fs::create_symlink("gone", root_ / "a/link.pem");
  fs::create_symlink("loop.pem", root_ / "a/loop.pem");
  Write("a/cut.pem", Pem().substr(0, 900));
  Write("a/bundle.P12", "junk");
  Write("a/k.v0.pem", Pem());
  Write("a/two\nlines.pem", Pem());
  Write("a/good.pem", Pem());
  Write("a/good.yaml", "\npurpose: encrypt");
  const auto snapshot = Load();
  for (const char* message :
       {"a/pipe.pem: a pipe", "a/folder.pem: a folder", "a/link.pem: a symbolic link to nothing",
        "a/loop.pem: cannot open it", "a/cut.pem: its private key is damaged",
        "a/bundle.P12: no private key", "a/k.v0.pem: versions run from .v1",
        "a/two\\nlines.pem: a key's name", "a/good.yaml: line 2: \"encrypt\""}) {
    EXPECT_THAT(snapshot, IsRefusedWith(message));
  }
}

TEST_F(StartTest, ManyFaultsAreAllReported) {
  for (int i = 0; i < 23; ++i) Write(absl::StrCat("a/", i, ".pem"), "");
  EXPECT_THAT(KeyReloader(folders_, nullptr).Reload().errors, testing::SizeIs(23));
}

TEST_F(StartTest, ABadFolderIsNamed) {
  Write("file", "");
  folders_ = {root_ / "missing", root_ / "file", root_ / "a", root_ / "b/../a"};
  EXPECT_THAT(Load(), AllOf(IsRefusedWith("missing: cannot read this key folder: No such file"),
                            IsRefusedWith("file: cannot read this key folder: Not a directory"),
                            IsRefusedWith("b/../a: this key folder is given twice")));
}

}  // namespace
}  // namespace stampede
