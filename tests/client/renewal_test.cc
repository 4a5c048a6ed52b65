// The C++ client follows its token and TLS files, against real servers.
#include <sys/stat.h>

#include <filesystem>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "base/token_hash.h"
#include "client/library/client.h"
#include "tests/access/secure_server.h"

namespace stampede {
namespace {

namespace fs = std::filesystem;

// These have a JWT's alphabet. The first may sign, and the second only get.
std::string SignerToken() { return absl::StrCat("eyJ-_.", std::string(5000, 's'), ".c2ln"); }
std::string ReaderToken() { return absl::StrCat("eyJ-_.", std::string(5000, 'r'), ".c2ln"); }

class RenewalTest : public SecureServerTest {
 protected:
  RenewalTest() {
    const auto hash = [](const std::string& token) {
      return absl::BytesToHexString(AsText(HashToken(token)));
    };
    ServerProcess::Options options = SecureOptions();
    options.files["access.yaml"] += absl::Substitute(
        "  - {identity: signer, token_sha256: '$0', keys: [jwt], operations: [sign, get]}\n"
        "  - {identity: reader, token_sha256: '$1', keys: [jwt], operations: [get]}\n",
        hash(SignerToken()), hash(ReaderToken()));
    options.files["roots.crt"] = server_ca_.certificate();
    StartWith(options);
  }

  std::string Path(const std::string& name) const { return server->folder() / name; }

  // Replaces the file "token" as the kubelet does.
  void Project(const std::string& token) {
    const std::string data = absl::StrCat("..", ++projections_);
    fs::create_directory(Path(data));
    server->Write(data + "/token", token);
    fs::create_symlink(data, Path("..data_tmp"));
    fs::rename(Path("..data_tmp"), Path("..data"));
    if (projections_ == 1) fs::create_symlink("..data/token", Path("token"));
  }

  void Connect(ConnectionOptions options) {
    options.server = server->grpc_address();
    options.tls_ca = Path("roots.crt");
    library_ = Client::Create({.connection = options}).value();
  }

  // "OK", or the reason.
  std::string Sign() const {
    const Result result = library_->Sign(SignRequestFor("jwt"));
    return result.ok() ? "OK" : ErrorReason(result.status());
  }

  std::string SignAfterReread() const {
    library_->connection().endpoint().credentials().Reread();
    return Sign();
  }

  double Refusals() const {
    return Metric(R"(requests_total{code="UNAUTHENTICATED",method="BatchSign",protocol="grpc"})");
  }

  std::unique_ptr<Client> library_;
  int projections_ = 0;
};

TEST_F(RenewalTest, AProjectedTokenIsFollowedWithoutARefusal) {
  Project(ReaderToken());
  Connect({.token_file = Path("token")});
  EXPECT_EQ(Sign(), "PERMISSION_DENIED");
  Project(absl::StrCat("\xef\xbb\xbf", SignerToken(), "\r\n"));
  EXPECT_TRUE(Eventually([&] { return Sign() == "OK"; }));
  EXPECT_LE(Refusals(), 0);
}

TEST_F(RenewalTest, ARefusedTokenIsReplacedWithinTheCall) {
  for (const bool lookup : {false, true}) {
    Project("hidden");
    Connect({.token_file = Path("token")});
    const auto call = [&] {
      return lookup ? library_->connection().GetKey("jwt").status()
                    : library_->Sign(SignRequestFor("jwt")).status();
    };
    const absl::Status refusal = call();
    EXPECT_EQ(ErrorReason(refusal), "UNAUTHENTICATED");
    EXPECT_THAT(refusal.ToString(), testing::Not(testing::HasSubstr("hidden")));
    Project(SignerToken());
    EXPECT_EQ(call(), absl::OkStatus());
  }
}

TEST_F(RenewalTest, AnUnusableFileLeavesTheLastGoodToken) {
  server->Write("token", SignerToken());
  Connect({.token_file = Path("token")});
  const std::string part = ReaderToken().substr(0, 100);
  for (const std::string& text :
       std::vector<std::string>{"", "two words", part, part, part + "r"}) {
    server->Write("token", text);
    EXPECT_EQ(SignAfterReread(), "OK") << text;
  }
  fs::remove(Path("token"));
  EXPECT_EQ(SignAfterReread(), "OK");
  ASSERT_EQ(mkfifo(Path("token").c_str(), 0600), 0);
  EXPECT_EQ(SignAfterReread(), "OK");
  server->Write("token", ReaderToken());
  EXPECT_EQ(SignAfterReread(), "PERMISSION_DENIED");
}

TEST_F(RenewalTest, ARefusalIsRetriedOnceAndARefusedTokenIsNotKept) {
  Project("old");
  Connect({.token_file = Path("token")});
  Project("new");
  EXPECT_EQ(SignAfterReread(), "UNAUTHENTICATED");
  EXPECT_EQ(SignAfterReread(), "UNAUTHENTICATED");
  EXPECT_TRUE(Eventually([&] { return Refusals() >= 3; }));
  EXPECT_EQ(Refusals(), 3);
}

TEST_F(RenewalTest, ATokenMayHave16KiB) {
  for (const int size : {16384, 16385}) {
    Project(std::string(size, 'x') + "\n");
    EXPECT_EQ(Client::Create({.connection = {.token_file = Path("token")}}).ok(), size == 16384);
  }
}

TEST_F(RenewalTest, ARenewedCertificateAppliesOnceItsKeyMatches) {
  const TestCertificate former = client_ca_.IssueClient(kNeighbour);
  const TestCertificate renewed = client_ca_.IssueClient(kMember);
  server->Write("me.crt", former.certificate);
  server->Write("me.key", former.key);
  Connect({.tls_cert = Path("me.crt"), .tls_key = Path("me.key")});
  EXPECT_EQ(Sign(), "PERMISSION_DENIED");
  EXPECT_FALSE(library_->connection().GetKey("jwt").ok());
  server->Write("me.crt", renewed.certificate);
  EXPECT_EQ(SignAfterReread(), "PERMISSION_DENIED");
  server->Write("me.key", renewed.key);
  EXPECT_TRUE(Eventually([&] { return Sign() == "OK"; }));
  EXPECT_TRUE(library_->connection().GetKey("jwt").ok());
}

TEST_F(RenewalTest, ARejectedHandshakeHasTheFilesReread) {
  Project(SignerToken());
  server->Write("roots.crt", TestAuthority().certificate());
  Connect({.token_file = Path("token")});
  server->Write("roots.crt", server_ca_.certificate());
  EXPECT_EQ(Sign(), "OK");
}

}  // namespace
}  // namespace stampede
