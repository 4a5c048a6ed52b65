// The command against a real server with TLS and access rules.

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "rsa/test_keys.h"
#include "tests/cli/shell.h"
#include "tests/pki/authority.h"
#include "tests/server_process.h"

namespace stampede {
namespace {

using testing::HasSubstr;

class SecureServerTest : public ShellTest {
 protected:
  // Both the token in `token` and the certificate in me.crt may use "jwt", and not "other".
  void Start(std::vector<std::string> flags) {
    const TestAuthority ca, other_ca;
    const TestCertificate pair = ca.IssueServer();
    Write("ca.crt", ca.certificate());
    Write("other-ca.crt", other_ca.certificate());
    WritePair("me", ca.IssueClient("spiffe://example.org/me"));
    WritePair("expired", ca.IssueClient("spiffe://example.org/me", absl::Now() - absl::Hours(1)));
    WritePair("untrusted", other_ca.IssueClient("spiffe://example.org/me"));
    Write("jwt.pem", TestPem(*TestKey(1024, 1024)));
    const std::string rules = absl::Substitute(R"(rules:
  - {identity: "spiffe://example.org/me", keys: jwt, operations: [sign, get]}
  - {identity: pipeline, keys: jwt, operations: [sign, get], $0 }
)",
                                               ExpectSuccess("stampede token token | tr -d '\\n'"));
    flags.emplace_back("--access={dir}/access.yaml");
    server_ =
        ServerProcess::Start({.key_files = {{"jwt.pem", Read("jwt.pem")},
                                            {"other.pem", TestPem(*TestKey(1024, 1024, 65537, 1))}},
                              .flags = flags,
                              .files = {{"access.yaml", rules},
                                        {"tls.crt", pair.certificate},
                                        {"tls.key", pair.key},
                                        {"ca.crt", ca.certificate()}}})
            .value();
    UseServer(server_->grpc_address());
  }

  void StartWithTls(const std::string& address = "127.0.0.1:0") {
    Start({"--tls-cert={dir}/tls.crt", "--tls-key={dir}/tls.key", "--tls-client-ca={dir}/ca.crt",
           "--listen=" + address});
  }

  void WritePair(const std::string& name, const TestCertificate& pair) {
    Write(name + ".crt", pair.certificate);
    Write(name + ".key", pair.key);
  }

  void ExpectSigns(std::string_view command) {
    ExpectSuccess(absl::StrCat(command, " | cmp - <(openssl dgst -sign jwt.pem </dev/null)"));
  }

  std::unique_ptr<ServerProcess> server_;
};

TEST_F(SecureServerTest, SignsByCertificateOrByToken) {
  StartWithTls();
  ExpectSigns("call sign jwt --tls-ca ca.crt --tls-cert me.crt --tls-key me.key");
  ExpectSigns("STAMPEDE_TOKEN=wrong call sign jwt --tls-ca ca.crt --token-file token");
  ExpectSigns("STAMPEDE_TOKEN=$(<token) call sign jwt --tls-ca ca.crt");
  ExpectSigns(R"(call sign jwt --tls-ca ca.crt --tls-server-name localhost \
      --token-file <(printf '\xef\xbb\xbf%s\r\n' $(<token)))");
  ExpectRefusal("call sign jwt --tls-ca ca.crt", "(UNAUTHENTICATED)");
  ExpectRefusal("call sign other --tls-ca ca.crt --token-file token", "(PERMISSION_DENIED)");
}

TEST_F(SecureServerTest, LoadNeedsNoAccessToOtherKeys) {
  StartWithTls();
  for (const char* flags : {"--token-file token", "jwt --tls-cert me.crt --tls-key me.key"}) {
    EXPECT_THAT(ExpectSuccess(absl::StrCat("call load --tls-ca ca.crt --warmup 0 --duration 1 ",
                                           "--batch 2 --concurrency 2 ", flags)),
                HasSubstr("1 key of"));
  }
}

TEST_F(SecureServerTest, AFailedHandshakeSaysWhatToChange) {
  StartWithTls();
  ExpectRefusal("call keys", "may need TLS (see --tls-ca)");
  ExpectRefusal("call keys --tls-ca other-ca.crt", "is not from --tls-ca other-ca.crt");
  ExpectRefusal("call keys --tls-ca ca.crt --tls-server-name other.invalid", "for another name");
  ExpectRefusal("call keys --tls-ca ca.crt --tls-cert untrusted.crt --tls-key untrusted.key",
                "may not trust --tls-cert untrusted.crt");
  ExpectRefusal("call keys --tls-cert expired.crt --tls-key expired.key",
                "--tls-cert expired.crt: the certificate expired");
  ExpectRefusal("call keys --tls-cert me.crt", "--tls-key");
  ExpectRefusal("call keys --tls-ca me.key", "--tls-ca me.key: it holds a private key");
  ExpectRefusal("call keys --tls-ca ''", "--tls-ca");
}

TEST_F(SecureServerTest, UnixSocketsWorkWithAndWithoutTls) {
  Start({"--listen=unix:{dir}/socket"});
  ExpectSigns("call sign jwt --token-file token");
  ExpectSuccess("rm token");
  StartWithTls("unix:{dir}/socket");
  ExpectSigns("call sign jwt --tls-ca ca.crt --tls-cert me.crt --tls-key me.key");
}

TEST_F(SecureServerTest, PlaintextBeyondLoopbackNeedsInsecure) {
  Start({});
  ExpectRefusal("call keys --tls-ca ca.crt", "not speak TLS");
  // A mapped address does not count as loopback, though this one is.
  UseServer(absl::StrReplaceAll(server_->grpc_address(), {{"127.0.0.1", "[::ffff:127.0.0.1]"}}));
  ExpectRefusal("call sign jwt --token-file token", "--insecure");
  ExpectSigns("unset {grpc,http,https}_proxy; call sign jwt --token-file token --insecure");
}

TEST_F(SecureServerTest, RefusesWhatIsNotAToken) {
  Start({});
  ExpectRefusal("call keys --token-file /dev/null", "holds no token");
  ExpectRefusal("call keys --token-file jwt.pem", "must hold only a token");
  ExpectRefusal("call keys --token-file eyJhbGci.a.b", "give its path, not the token");
  ExpectRefusal("call keys --token-file /dev/zero", "too large");
  ExpectRefusal("call sign jwt --token-file -", "standard input");
  ExpectRefusal("STAMPEDE_TOKEN=$'a\\nb' call keys", "STAMPEDE_TOKEN must hold only a token");
}

using TokenTest = ShellTest;

TEST_F(TokenTest, WritesAPrivateFileOnceAndPrintsItsHash) {
  const std::string line = ExpectSuccess("stampede token a");
  EXPECT_EQ(line, ExpectSuccess("echo token_sha256: $(printf %s $(<a) | sha256sum | cut -c-64)"));
  EXPECT_EQ(ExpectSuccess("stat -c %a a"), "600\n");
  ExpectRefusal("stampede token a", "a exists");
  EXPECT_EQ(ExpectSuccess("stampede token --existing a"), line);
  EXPECT_NE(ExpectSuccess("stampede token b"), line);
}

}  // namespace
}  // namespace stampede
