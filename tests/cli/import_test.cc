#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "rsa/test_keys.h"
#include "tests/cli/shell.h"

namespace stampede {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

class ImportTest : public ShellTest {
 protected:
  ImportTest() { Write("key", TestPem(*key_)); }

  bool Has(const std::string& program) { return Run("command -v " + program).exit_code == 0; }
  void WriteJwk(nlohmann::json jwk) const {
    jwk.update({{"kty", "RSA"},
                {"e", "AQAB"},
                {"n", absl::WebSafeBase64Escape(AsText(key_->public_key().modulus()))},
                {"d", absl::WebSafeBase64Escape(AsText(key_->ExposeSecretNumbers().d))}});
    Write("jwk", jwk.dump());
  }

  const std::shared_ptr<const PrivateKey> key_ = TestKey(1024, 1024);
};

TEST_F(ImportTest, ReadsStandardInputAndWritesAsKeygenDoes) {
  EXPECT_THAT(ExpectSuccess("base64 key | stampede import k --keys keys"),
              HasSubstr("keys/k.pem: RSA-2048, purpose sign"));
  EXPECT_EQ(Read("keys/k.pem"), Read("key"));
  EXPECT_EQ(ExpectSuccess("ls -A keys; stat -c %a keys keys/k.pem"), "k.pem\n700\n600\n");
}

TEST_F(ImportTest, TakesAPassphraseAndAPurposeAndAddsANextVersion) {
  ExpectSuccess(R"(
      openssl pkcs12 -export -nocerts -inkey key -out bundle -passout pass:sesame
      stampede keygen k --keys keys --purpose decrypt)");
  ExpectRefusal("stampede import k bundle --keys keys", "--passphrase-file");
  const std::string import =
      "stampede import k bundle --keys keys --passphrase-file <(echo sesame)";
  ExpectRefusal(import, "--callers-ready");
  ExpectRefusal(import + " --purpose sign", "the purpose of key k is decrypt");
  ExpectSuccess(import + " --callers-ready");
  EXPECT_EQ(Read("keys/k.v2.pem"), "Stampede purpose: decrypt\n" + Read("key"));
  EXPECT_EQ(Read("keys/k.yaml"), "purpose: decrypt\nprimary: 1\n");
}

TEST_F(ImportTest, NeverLeavesAFolderThatAServerWouldRefuse) {
  ExpectSuccess("stampede import wrap key --keys keys --purpose decrypt");
  ExpectRefusal("stampede import jwt key --keys keys", "wrap.pem: it has the same modulus");
  ExpectRefusal("stampede import wrap key --keys keys --callers-ready", "version 1 of key wrap");
  ExpectRefusal("stampede import k keys/wrap.pem --keys other --purpose sign",
                "made for the purpose decrypt");
  ExpectRefusal("echo junk | stampede import k - --keys keys", "standard input: no private key");
  ExpectRefusal(
      "openssl genpkey -quiet -algorithm RSA-PSS | stampede import k --keys keys --purpose decrypt",
      "an RSA-PSS key only signs");
  EXPECT_EQ(ExpectSuccess("ls -A keys"), "wrap.pem\nwrap.yaml\n");
}

TEST_F(ImportTest, KeepsWhatAJwkSaysOfItsUse) {
  WriteJwk({{"use", "enc"}});
  EXPECT_THAT(ExpectSuccess("stampede import k jwk --keys a"), HasSubstr("purpose decrypt"));
  WriteJwk({{"alg", "PS256"}});
  ExpectSuccess("stampede import k jwk --keys b");
  EXPECT_THAT(Read("b/k.pem"), StartsWith("Stampede purpose: sign\nStampede alg: PS256\n"));
  WriteJwk({{"key_ops", {"verify"}}});
  ExpectRefusal("stampede import k jwk --keys c", "give --purpose");
  ExpectSuccess("stampede import k jwk --keys c --purpose sign");
}

TEST_F(ImportTest, ReadsWhatSshKeygenWrites) {
  if (!Has("ssh-keygen")) GTEST_SKIP() << "ssh-keygen is not installed";
  ExpectSuccess(R"(
      cp key id_rsa; chmod 600 id_rsa; ssh-keygen -q -p -N '' -f id_rsa
      grep -q 'BEGIN OPENSSH' id_rsa
      stampede import k id_rsa --keys a)");
  EXPECT_EQ(Read("a/k.pem"), Read("key"));
  ExpectRefusal("head -n 12 id_rsa | stampede import k --keys b", "truncated");
  ExpectRefusal("ssh-keygen -q -t ed25519 -N '' -f other; stampede import k other --keys b",
                "not an RSA key");

  ExpectSuccess("ssh-keygen -q -p -N sesame -f id_rsa");
  ExpectRefusal("stampede import k id_rsa --keys b", "ssh-keygen -p -m PKCS8 -f COPY");
  ExpectSuccess(R"(
      ssh-keygen -q -p -m PKCS8 -f id_rsa -P sesame -N sesame
      echo sesame | stampede import k id_rsa --keys b --passphrase-file -)");
  EXPECT_EQ(Read("b/k.pem"), Read("key"));
}

TEST_F(ImportTest, GivesAJavaKeystoreTheLineThatConvertsIt) {
  if (!Has("keytool")) GTEST_SKIP() << "keytool is not installed";
  ExpectSuccess(R"(
      keytool -genkeypair -keyalg RSA -keysize 2048 -dname CN=k -alias ALIAS -keystore FILE \
        -storetype JKS -storepass sesame -keypass sesame)");
  const std::string refusal = Run("stampede import k FILE --keys keys").err;
  ASSERT_THAT(refusal, HasSubstr("keytool "));
  const size_t start = refusal.find("keytool ");
  ExpectSuccess(refusal.substr(start, refusal.size() - start - 1) +
                " -srcstorepass sesame -deststorepass sesame");
  ExpectSuccess("stampede import k NEW.p12 --keys keys --passphrase-file <(echo sesame)");
}

}  // namespace
}  // namespace stampede
