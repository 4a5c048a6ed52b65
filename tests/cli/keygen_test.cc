#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "proto/version.h"
#include "tests/cli/shell.h"

namespace stampede {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

using KeygenTest = ShellTest;

TEST_F(KeygenTest, WritesAPrivatePkcs8KeyAndNothingElse) {
  ExpectSuccess("umask 0; stampede keygen jwt --keys new/keys");
  EXPECT_EQ(ExpectSuccess("ls -A new/keys; stat -c %a new/keys new/keys/jwt.pem"),
            "jwt.pem\n700\n600\n");
  EXPECT_THAT(Read("new/keys/jwt.pem"), StartsWith("-----BEGIN PRIVATE KEY-----\n"));
  EXPECT_THAT(ExpectSuccess("openssl pkey -in new/keys/jwt.pem -check -text -noout"),
              HasSubstr("(2048 bit, 2 primes)"));
}

TEST_F(KeygenTest, MakesMorePrimesAndANewVersionKeepsTheirCount) {
  EXPECT_THAT(ExpectSuccess("stampede keygen k --keys . --primes 3"),
              HasSubstr("k.pem: RSA-2048 with 3 primes"));
  ExpectSuccess("stampede keygen k --keys .; stampede keygen k --keys . --primes 2");
  for (const auto& [file, size] : {std::pair{"k.pem", "(2048 bit, 3 primes)"},
                                   {"k.v2.pem", "(2048 bit, 3 primes)"},
                                   {"k.v3.pem", "(2048 bit, 2 primes)"}}) {
    EXPECT_THAT(ExpectSuccess(absl::StrCat("openssl pkey -check -text -noout -in ", file)),
                HasSubstr(size));
  }
  ExpectSuccess(
      "stampede keygen four --keys . --bits 4096 --primes 4; openssl pkey -check -in four.pem");
  ExpectRefusal("stampede keygen other --keys . --primes 4", "one of 2048 bits may have 2 to 3");
}

TEST_F(KeygenTest, GivesADecryptionKeyItsPolicy) {
  ExpectSuccess("stampede keygen wrap --keys . --purpose decrypt --bits 2304");
  EXPECT_EQ(Read("wrap.yaml"), "purpose: decrypt\n");
  EXPECT_THAT(Read("wrap.pem"), StartsWith("Stampede purpose: decrypt\n-----BEGIN PRIVATE KEY"));
  EXPECT_THAT(ExpectSuccess("openssl pkey -in wrap.pem -text -noout"), HasSubstr("(2304 bit"));
}

TEST_F(KeygenTest, AddsAVersionOfTheSameKindAndKeepsThePrimary) {
  ExpectSuccess("stampede keygen k --keys . --purpose blind_sign --bits 2304; cp k.pem .first");
  ExpectRefusal("stampede keygen k --keys .", "would get VERSION_REQUIRED");
  EXPECT_EQ(ExpectSuccess("ls; cat k.yaml"), "k.pem\nk.yaml\npurpose: blind_sign\n");
  EXPECT_THAT(ExpectSuccess("stampede keygen k --keys . --callers-ready; cmp k.pem .first"),
              HasSubstr("k.v2.pem: RSA-2304, purpose blind_sign"));
  EXPECT_THAT(ExpectSuccess("stampede keygen k --keys . --bits 2048 --purpose blind_sign"),
              HasSubstr("k.v3.pem: RSA-2048"));
  ExpectRefusal("stampede keygen k --keys . --purpose sign", "the purpose of key k is blind_sign");
  EXPECT_EQ(Read("k.yaml"), "purpose: blind_sign\nprimary: 1\n");
}

TEST_F(KeygenTest, EditsThePolicyInPlaceAndSkipsDisabledNumbers) {
  const std::string policy = "\xEF\xBB\xBF# Ours.\r\ndisabled: [1, 6]\r\n";
  Write("real", policy);
  ExpectSuccess(R"(
      mkdir keys; chmod 640 real; ln -s ../real keys/k.yml
      openssl genrsa -out keys/k.v4.key 2048
      stampede keygen k --keys keys)");
  EXPECT_EQ(Read("real"), policy + "primary: 4\r\n");
  EXPECT_EQ(ExpectSuccess("stat -c %a real; ls -A keys"), "640\nk.v4.key\nk.v7.pem\nk.yml\n");
}

TEST_F(KeygenTest, LeavesAPolicyThatOtherKeysShare) {
  ExpectSuccess("echo 'jwks: true' >a.yaml; ln -s a.yaml b.yaml; stampede keygen a --keys .");
  ExpectRefusal("stampede keygen a --keys .", "other keys link to it");
  EXPECT_EQ(Read("b.yaml"), "jwks: true\n");
}

TEST_F(KeygenTest, KeepsThePassphraseAndThePssRestrictions) {
  EXPECT_THAT(ExpectSuccess(R"(
      echo sesame >secret; echo 'passphrase_file: secret' >k.yaml
      openssl genpkey -algorithm RSA-PSS -pkeyopt rsa_pss_keygen_md:sha384 -out k.pem
      stampede keygen k --keys .
      openssl pkey -in k.v2.pem -passin file:secret -text -noout)"),
              HasSubstr("Hash Algorithm: SHA2-384"));
  EXPECT_THAT(Read("k.v2.pem"), StartsWith("-----BEGIN ENCRYPTED PRIVATE KEY-----\n"));
}

TEST_F(KeygenTest, ReplacesADisabledOnlyVersionOnceItIsDeleted) {
  ExpectSuccess("stampede keygen k --keys . --purpose decrypt; echo 'disabled: [1]' >>k.yaml");
  EXPECT_THAT(ExpectSuccess("rm k.pem; stampede keygen k --keys ."),
              HasSubstr("k.v2.pem: RSA-2048, purpose decrypt"));
}

TEST_F(KeygenTest, AddsAVersionToASuspendedKeyAndLeavesItSuspended) {
  ExpectSuccess("stampede keygen k --keys . --purpose decrypt; echo 'disabled: [1]' >>k.yaml");
  EXPECT_THAT(ExpectSuccess("stampede keygen k --keys ."), HasSubstr("primary is still version 1"));
  EXPECT_EQ(Read("k.yaml"), "purpose: decrypt\ndisabled: [1]\nprimary: 1\n");
}

TEST_F(KeygenTest, ABlindSigningKeyHasThePssOidOfOneVariant) {
  const auto parameters = [&](const std::string& arguments, const std::string& file) {
    return ExpectSuccess("stampede keygen --keys . --purpose blind_sign " + arguments +
                         "; openssl pkey -text_pub -noout -in " + file);
  };
  EXPECT_THAT(parameters("a", "a.pem"),
              testing::AllOf(HasSubstr("Hash Algorithm: SHA2-384"), HasSubstr("MGF1 with SHA2-384"),
                             HasSubstr("Salt Length: 48")));
  EXPECT_THAT(parameters("b --salt-length 0", "b.pem"), HasSubstr("Salt Length: 0"));
  EXPECT_THAT(parameters("b --callers-ready", "b.v2.pem"), HasSubstr("Salt Length: 0"));
  ExpectRefusal("stampede keygen c --keys . --salt-length 0", "only for the purpose blind_sign");
}

TEST_F(KeygenTest, LeavesAllOrNothingWhenKilled) {
  // Each run is killed as soon as the folder has an entry. The lock ends with its last writer.
  EXPECT_EQ(ExpectSuccess(R"sh(
      shopt -s nullglob dotglob
      for run in 1 2 3 4 5; do
        mkdir $run
        stampede keygen k --keys $run --purpose decrypt >/dev/null &
        until entries=($run/*); ((${#entries[@]})) || ! kill -0 $!; do :; done
        kill -KILL $! || true
        flock $run ls -A $run | xargs
      done | uniq)sh"),
            "k.pem k.yaml\n");
}

TEST_F(KeygenTest, RefusesWhenNoNumberFits) {
  ExpectRefusal("echo 'disabled: 4294967295' >k.yaml; stampede keygen k --keys .", "last version");
  ExpectRefusal("echo 'primary: 2' >k.yaml; stampede keygen k --keys .", "primary has no file");
}

TEST_F(KeygenTest, LeavesAKeyWithABadFileAlone) {
  for (const char* file : {"jwt.pem", "jwt.PEM", "jwt.der", "jwt.v2.key", "jwt.yml"}) {
    ExpectSuccess(absl::StrCat("rm -rf keys; mkdir keys; echo old >keys/", file));
    ExpectRefusal("stampede keygen jwt --keys keys", absl::StrCat("keys/", file, ": "));
    EXPECT_EQ(ExpectSuccess("ls -A keys; cat keys/*"), absl::StrCat(file, "\nold\n"));
  }
}

TEST_F(KeygenTest, IgnoresOtherNames) {
  ExpectSuccess("touch jwt2.pem jwt.old.pem jwt.txt; stampede keygen jwt --keys .");
}

TEST_F(KeygenTest, DoesNotFollowASymbolicLink) {
  ExpectRefusal("ln -s elsewhere jwt.pem; stampede keygen jwt --keys .", "link to nothing");
  EXPECT_EQ(ExpectSuccess("ls"), "jwt.pem\n");
}

TEST_F(KeygenTest, SeveralAtOnceTakeTurns) {
  EXPECT_EQ(ExpectSuccess(R"(
      { for i in 1 2 3; do stampede keygen jwt --keys keys & done; wait; } | grep -c Wrote
      ls -A keys; cat keys/jwt.yaml)"),
            "3\njwt.pem\njwt.v2.pem\njwt.v3.pem\njwt.yaml\nprimary: 1\n");
}

TEST_F(KeygenTest, LeavesNothingWhenTheKeyCannotBeWritten) {
  // The policy fits in the limit of 1 KiB, and the key does not.
  ExpectRefusal("trap '' XFSZ; ulimit -f 1; stampede keygen wrap --keys keys --purpose decrypt",
                "cannot write keys/wrap.pem");
  EXPECT_EQ(ExpectSuccess("ls -A keys"), "");
}

TEST_F(KeygenTest, RefusesBadArguments) {
  ExpectRefusal("stampede keygen ../jwt --keys keys", "NAME");
  ExpectRefusal("stampede keygen jwt.v2 --keys keys", "NAME");
  ExpectRefusal("stampede keygen '' --keys keys", "NAME");
  ExpectRefusal("stampede keygen jwt", "--keys");
  ExpectRefusal("stampede keygen jwt --keys keys --bits 2047", "2048 to 8192");
  ExpectRefusal("stampede keygen jwt --keys keys --bits 8193", "2048 to 8192");
  ExpectRefusal("stampede keygen jwt --keys keys --purpose both", "sign|decrypt");
  EXPECT_EQ(ExpectSuccess("ls"), "");
  ExpectRefusal("touch file; stampede keygen jwt --keys file", "Not a directory");
}

using UsageTest = ShellTest;

TEST_F(UsageTest, ExplainsItself) {
  EXPECT_EQ(ExpectSuccess("stampede --version"), absl::StrCat("stampede ", kVersion, "\n"));
  EXPECT_THAT(ExpectSuccess("stampede load --help"), HasSubstr("--concurrency"));
  const Outcome bare = Run("stampede");
  EXPECT_EQ(bare.exit_code, 2);
  EXPECT_THAT(bare.err, HasSubstr("keygen"));
  ExpectRefusal("stampede sing", "sing");
}

}  // namespace
}  // namespace stampede
