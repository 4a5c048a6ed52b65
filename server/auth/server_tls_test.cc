#include "server/auth/server_tls.h"

#include <gmock/gmock.h>
#include <openssl/pem.h>

#include <fstream>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/openssl.h"
#include "base/status_matchers.h"
#include "base/tls/tls_files.h"
#include "server/auth/test_folder.h"
#include "tests/pki/authority.h"

namespace stampede {
namespace {

constexpr absl::Time kExpiry = absl::FromUnixSeconds(4'000'000'000);

std::string Encrypted(const std::string& pem) {
  const EvpKey key(
      PEM_read_bio_PrivateKey(NewReadingBio(AsBytes(pem)).get(), nullptr, nullptr, nullptr));
  const Bio out(BIO_new(BIO_s_mem()));
  PEM_write_bio_PKCS8PrivateKey(out.get(), key.get(), EVP_aes_128_cbc(), "secret", 6, nullptr,
                                nullptr);
  std::string text(BIO_ctrl_pending(out.get()), '\0');
  BIO_read(out.get(), text.data(), static_cast<int>(text.size()));
  return text;
}

class ServerTlsTest : public testing::Test {
 protected:
  TlsFiles Write(const TestCertificate& pair) const { return Write(pair, ca_.certificate()); }
  static TlsFiles Write(const TestCertificate& pair, const std::string& client_ca) {
    return {WriteTestFile("tls.crt", pair.certificate), WriteTestFile("tls.key", pair.key),
            WriteTestFile("ca.crt", client_ca)};
  }

  const TestAuthority ca_;
  const TestCertificate pair_ = ca_.NewIntermediate("Issuing CA").IssueServer(kExpiry);
  const TlsFiles files_ = Write(pair_);
};

TEST_F(ServerTlsTest, ErrorsNameTheFlagTheFileAndTheCause) {
  const std::string cert = absl::StrCat("--tls-cert ", files_.certificate.native(), ": ");
  const std::string key = absl::StrCat("--tls-key ", files_.key.native(), ": ");
  const std::vector<std::pair<TestCertificate, std::string>> cases = {
      {{pair_.key, pair_.key}, cert + "it holds a private key, not a certificate"},
      {{"", pair_.key}, cert + "it holds no certificate"},
      {{pair_.certificate.substr(0, pair_.certificate.size() - 90), pair_.key},
       cert + "its PEM is damaged or cut short"},
      {ca_.IssueServer(absl::Now() - absl::Hours(1)), cert + "the certificate expired at"},
      {{pair_.certificate, pair_.certificate}, key + "it holds a certificate, not a private key"},
      {{pair_.certificate, ""}, key + "it is empty"},
      {{pair_.certificate, pair_.key.substr(0, 90)}, key + "it holds no whole private key"},
      {{pair_.certificate, Encrypted(pair_.key)}, key + "the key is encrypted"},
      {{pair_.certificate, ca_.IssueServer().key}, key + "the key does not match"},
  };
  for (const auto& [pair, words] : cases) {
    EXPECT_THAT(ServerTls::Open(Write(pair)), IsRefusedWith(words));
  }
  EXPECT_THAT(ServerTls::Open(Write(pair_, "")),
              IsRefusedWith("--tls-client-ca " + files_.client_ca.native() + ": it holds no"));
}

TEST_F(ServerTlsTest, HalfOfABundleRemovesNoAuthority) {
  const auto tls = ServerTls::Open(files_).value();
  const auto look = [&] { return tls->Reload(absl::Now(), /*at_once=*/false); };
  std::ofstream writer(files_.client_ca);
  writer << TestAuthority().certificate() << std::flush;
  EXPECT_FALSE(look().value());
  EXPECT_THAT(look(), IsRefusedWith("open for writing"));
  writer << ca_.certificate();
  writer.close();
  EXPECT_FALSE(look().value());
  EXPECT_TRUE(look().value());
  EXPECT_EQ(tls->withdrawals(), 0);
}

TEST_F(ServerTlsTest, OneFileFromWindowsReadsLikeTwoCleanOnes) {
  const auto both = WriteTestFile(
      "both.pem", absl::StrReplaceAll("\xef\xbb\xbf" + pair_.key + "Notes\n" + pair_.certificate,
                                      {{"\n", "\r\n"}}));
  const TlsIdentity identity = ReadTlsIdentity(both, both, absl::Now()).value();
  EXPECT_EQ(identity.chain, pair_.certificate);
  EXPECT_EQ(identity.key.data(), pair_.key);
}

TEST_F(ServerTlsTest, ACertificateServesUntilItExpires) {
  EXPECT_EQ(ServerTls::Open(files_, kExpiry).value()->expiry(), kExpiry);
  EXPECT_THAT(ServerTls::Open(files_, kExpiry + absl::Seconds(1)), IsRefusedWith("expired"));
}

TEST_F(ServerTlsTest, HalfASwapKeepsTheOldPair) {
  const auto tls = ServerTls::Open(files_).value();
  EXPECT_FALSE(tls->Reload().value());
  const TestCertificate next = ca_.IssueServer(kExpiry + absl::Hours(1));
  Write({next.certificate, pair_.key});
  EXPECT_THAT(tls->Reload(), IsRefusedWith("does not match"));
  EXPECT_FALSE(tls->Reload().value());
  EXPECT_EQ(tls->expiry(), kExpiry);
  Write(next);
  EXPECT_TRUE(tls->Reload().value());
  EXPECT_EQ(tls->expiry(), kExpiry + absl::Hours(1));
}

TEST_F(ServerTlsTest, AnEarlyCertificateIsTakenOnceItIsValid) {
  const auto tls = ServerTls::Open(files_).value();
  Write(ca_.Issue({.not_before = kExpiry, .not_after = kExpiry + absl::Hours(1)}));
  EXPECT_THAT(tls->Reload(kExpiry - absl::Seconds(1)), IsRefusedWith("not valid until"));
  EXPECT_TRUE(tls->Reload(kExpiry).value());
}

TEST_F(ServerTlsTest, AChainThatIsOnlyForClientsIsRefusedAtTheStartAndAtAReload) {
  const auto tls = ServerTls::Open(files_).value();
  for (const TestCertificate& pair : {ca_.Issue({.extended_key_usage = "clientAuth"}),
                                      ca_.NewIntermediate("Clients", "clientAuth").IssueServer()}) {
    EXPECT_THAT(ServerTls::Open(Write(pair)), IsRefusedWith("serverAuth"));
    EXPECT_THAT(tls->Reload(), IsRefusedWith("serverAuth"));
    EXPECT_EQ(tls->expiry(), kExpiry);
  }
  Write(ca_.Issue({.extended_key_usage = "clientAuth,serverAuth"}));
  EXPECT_TRUE(tls->Reload().value());
}

TEST_F(ServerTlsTest, JoinedAuthoritiesAreAllRead) {
  const std::string first = pair_.certificate, second = ca_.IssueServer().certificate;
  for (const std::string joint : {"", "\n\n\xef\xbb\xbf", "\n  "}) {
    const auto file =
        WriteTestFile("joined.pem", absl::StrCat(first.substr(0, first.size() - 1), joint, second));
    EXPECT_EQ(ReadAuthorities("--tls-client-ca", file).value(), first + second);
  }
}

TEST_F(ServerTlsTest, ACurveThatTlsLacksIsRefused) {
  const EvpKey key(EVP_EC_gen("secp256k1"));
  const Bio bio(BIO_new(BIO_s_mem()));
  ASSERT_TRUE(
      PEM_write_bio_PrivateKey(bio.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr));
  std::string pem(BIO_ctrl_pending(bio.get()), 0);
  BIO_read(bio.get(), pem.data(), pem.size());
  EXPECT_THAT(ServerTls::Open(Write({pair_.certificate, pem})), IsRefusedWith("its curve"));
}

}  // namespace
}  // namespace stampede
