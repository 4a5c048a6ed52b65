// The command against the real server, with the `openssl` command as the other party.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "rsa/public_key_encoding.h"
#include "rsa/test_keys.h"
#include "tests/cli/shell.h"
#include "tests/server_process.h"

namespace stampede {
namespace {

using Json = nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;

const PrivateKey& Key(int index) { return *TestKey(1024, 1024, 65537, index); }

class RealServerTest : public ShellTest {
 protected:
  RealServerTest() {
    const std::map<std::string, std::string> files = {
        {"jwt.pem", TestPem(Key(0))},
        {"jwt.v2.pem", TestPem(Key(1))},
        {"jwt.yaml", "primary: 2\n"},
        {"release.pem", TestPem(Key(2))},
        {"release.yaml", "paddings: [pkcs1v15]\n"},
        {"voucher.pem", TestPem(Key(4))},
        {"voucher.yaml", "purpose: blind_sign\n"},
        {"wrap.pem", TestPem(Key(3))},
        {"wrap.yaml", "purpose: decrypt\npaddings: [oaep, pkcs1v15]\n"}};
    static const auto kServer = ServerProcess::Start({.key_files = files});
    CHECK_OK(kServer.status());
    UseServer((*kServer)->grpc_address());
    for (const auto& [name, content] : files) Write(name, content);
    Write("message", kMessage);
  }

  Json Load(std::string_view flags) {
    return Json::parse(ExpectSuccess(absl::StrCat("call load --json --warmup 0 ", flags)));
  }

  static constexpr std::string_view kMessage{"\0binary\r\n\xff\x1a\n", 12};
};

TEST_F(RealServerTest, Pkcs1v15SignaturesEqualOpenSsls) {
  for (const char* hash : {"sha224", "sha256", "sha384", "sha512"}) {
    ExpectSuccess(absl::Substitute(
        "call sign jwt message --hash $0 | cmp - <(openssl dgst -$0 -sign jwt.v2.pem message)",
        hash));
  }
}

TEST_F(RealServerTest, SignsStandardInputOfAnySize) {
  for (const char* size : {"0", "20M"}) {
    ExpectSuccess(absl::Substitute(R"(
        head -c $0 /dev/urandom | tee large | call sign jwt --key-version 1 -o signature
        openssl dgst -sha256 -sign jwt.pem large | cmp - signature)",
                                   size));
  }
}

TEST_F(RealServerTest, VerifiesWhatOpenSslSigned) {
  EXPECT_EQ(ExpectSuccess(R"(
      openssl dgst -sha384 -sigopt rsa_padding_mode:pss -sign jwt.pem -out signature message
      call verify jwt message --signature signature --padding pss --hash sha384)"),
            "Signed by version 1 of key jwt\n");
  ExpectRefusal("call verify jwt message --signature signature", "INVALID_SIGNATURE");
  ExpectRefusal("call verify jwt --signature - <signature", "cannot give both");
}

TEST_F(RealServerTest, EncryptsForOpenSsl) {
  const Outcome outcome = Run(R"(
      call encrypt wrap message --label-hex 0102 | openssl pkeyutl -decrypt -inkey wrap.pem \
        -pkeyopt rsa_padding_mode:oaep -pkeyopt rsa_oaep_md:sha256 -pkeyopt rsa_oaep_label:0102)");
  EXPECT_EQ(outcome.out, kMessage);
  EXPECT_EQ(outcome.err, "Decrypt it with --key-version 1\n");
  ExpectRefusal("head -c 191 /dev/zero | call encrypt wrap", "the limit is 190");
}

TEST_F(RealServerTest, SignsAReadyDigest) {
  ExpectSuccess(R"sh(
      call sign jwt --digest "$(sha256sum message | cut -c-64)" >signature
      openssl dgst -sha256 -sign jwt.v2.pem message | cmp - signature)sh");
  ExpectRefusal("call sign jwt --digest 00ff", "digest");
  ExpectRefusal("call sign jwt --digest xyz", "hexadecimal");
  ExpectRefusal("call sign jwt message --digest 00", "excludes");
}

TEST_F(RealServerTest, OpenSslVerifiesPssWithTheExactSaltLength) {
  for (const auto& [flag, salt] :
       {std::pair{"", 32}, {"--salt-length 0", 0}, {"--salt-length 222", 222}}) {
    ExpectSuccess(absl::Substitute(R"(
        call sign jwt message --padding pss $0 --output signature
        openssl dgst -sha256 -verify <(call keys jwt --pem) -signature signature \
            -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:$1 message)",
                                   flag, salt));
  }
  ExpectRefusal("call sign jwt message --padding pss --salt-length 223", "salt_length");
}

TEST_F(RealServerTest, DecryptsWhatOpenSslEncrypts) {
  const std::string oaep = "-pkeyopt rsa_padding_mode:oaep ";
  const std::string sha256 = oaep + "-pkeyopt rsa_oaep_md:sha256 ";
  for (const auto& [theirs, ours] : std::map<std::string, std::string>{
           {sha256, ""},
           {oaep, "--hash sha1"},
           {sha256 + "-pkeyopt rsa_mgf1_md:sha1", "--mgf1-hash sha1 --key-version 1"},
           {sha256 + "-pkeyopt rsa_oaep_label:6869", "--label hi"},
           {sha256 + "-pkeyopt rsa_oaep_label:00ff", "--label-hex 00FF"},
           {"", "--padding pkcs1v15"}}) {
    EXPECT_EQ(ExpectSuccess(absl::Substitute(
                  "openssl pkeyutl -encrypt -inkey wrap.pem -in message $0 | call decrypt wrap $1",
                  theirs, ours)),
              kMessage);
  }
}

TEST_F(RealServerTest, PlaintextFilesArePrivateAndAFailureLeavesThemAlone) {
  EXPECT_EQ(ExpectSuccess(R"(
      umask 0
      openssl pkeyutl -encrypt -inkey wrap.pem -in message -out sealed
      seq 100 >old
      for file in new old; do call decrypt wrap sealed --padding pkcs1v15 -o $file; done
      stat -c %a new old)"),
            "600\n600\n");
  ExpectRefusal("call decrypt wrap sealed -o old", "DECRYPT");
  EXPECT_EQ(Read("new"), kMessage);
  EXPECT_EQ(Read("old"), kMessage);
}

TEST_F(RealServerTest, FailuresNameTheirCause) {
  ExpectRefusal("call sign nobody message", "KEY_NOT_FOUND");
  ExpectRefusal("call sign wrap message", "purpose");
  ExpectRefusal("call sign jwt missing", "cannot read missing: No such file");
  ExpectRefusal("call sign jwt .", "Is a directory");
  ExpectRefusal("call sign jwt message >/dev/full", "standard output: No space left");
  ExpectRefusal("call sign jwt message -o missing/signature", "cannot write missing/signature");
  ExpectRefusal("call decrypt wrap /dev/zero", "over 1024 bytes");
  ExpectRefusal("call decrypt wrap message", "ciphertext");
  ExpectRefusal("call keys jwt --pem --key-version 3", "no version 3");
  ExpectRefusal("call keys --pem", "NAME");
}

TEST_F(RealServerTest, ShowsKeys) {
  const std::string kid = KeyId(Key(1).public_key());
  const std::string table = ExpectSuccess("call keys");
  EXPECT_THAT(table, ContainsRegex("\njwt +sign +2 +primary +2048 +" + kid + "\n"));
  EXPECT_THAT(table, ContainsRegex("\nwrap +decrypt +1 "));
  EXPECT_THAT(ExpectSuccess("call keys release"), HasSubstr("\nPaddings  pkcs1v15\n"));

  const Json all = Json::parse(ExpectSuccess("call keys --json"));
  ASSERT_EQ(all.size(), 4);
  EXPECT_EQ(all[0]["primary_version"], 2);
  EXPECT_EQ(Json::parse(ExpectSuccess("call keys jwt --json")), all[0]);
  EXPECT_EQ(Json::parse(ExpectSuccess("call keys jwt --jwk"))["kid"], kid);
  ExpectSuccess("call keys jwt --pem --key-version 1 | cmp - <(openssl pkey -in jwt.pem -pubout)");
}

TEST_F(RealServerTest, ServesAKeyFromKeygen) {
  const std::string line = ExpectSuccess("stampede keygen new --keys keys --purpose decrypt");
  const auto server = ServerProcess::Start(
      {.key_files = {{"new.pem", Read("keys/new.pem")}, {"new.yaml", Read("keys/new.yaml")}}});
  ASSERT_TRUE(server.ok()) << server.status();
  UseServer((*server)->grpc_address());
  const Json key = Json::parse(ExpectSuccess("call keys new --json"));
  EXPECT_EQ(key["purpose"], "PURPOSE_DECRYPT");
  EXPECT_THAT(line, HasSubstr(key["versions"][0]["kid"].get<std::string>()));
}

TEST_F(RealServerTest, BlindSignIsTheRawOperationOfABlindSigningKey) {
  ExpectSuccess(R"(
      (printf '\0'; head -c 255 /dev/urandom) > blinded
      call blind-sign voucher blinded |
        cmp - <(openssl pkeyutl -decrypt -inkey voucher.pem -pkeyopt rsa_padding_mode:none <blinded))");
  ExpectRefusal("call blind-sign release blinded", "(WRONG_PURPOSE)");
  ExpectRefusal("call blind-sign voucher /dev/zero", "the blinded message is over 1024 bytes");
}

TEST_F(RealServerTest, LoadRunsEachRpcOnTheKeysThatSuit) {
  for (const auto& [flags, keys] :
       std::map<std::string, int>{{"--batch 1", 2},
                                  {"--batch 8 --padding pss --hash sha384", 1},
                                  {"--batch 1 --operation decrypt", 1},
                                  {"--batch 8 --padding oaep", 1},
                                  {"--batch 1 --operation blind-sign", 1},
                                  {"--batch 8 --operation blind_sign", 1},
                                  {"--batch 4 release jwt release", 2}}) {
    const Json report = Load("--duration 1 --concurrency 3 " + flags);
    EXPECT_EQ(report["keys"], keys) << flags;
    EXPECT_EQ(report["engines"][0]["kind"], "cpu");
    EXPECT_EQ(report["items_per_second"], report["succeeded"]);
    EXPECT_GT(report["verified"], 0) << flags;
    EXPECT_LE(report["latency_ms"]["p50"], report["latency_ms"]["p999"]);
  }
}

TEST_F(ShellTest, LoadsDefaultsFitTheQueueOnALongKey) {
  const auto server =
      ServerProcess::Start({.key_files = {{"root.pem", TestPem(*TestKey(2048, 2048))}}}).value();
  UseServer(server->grpc_address());
  const Json report = Json::parse(ExpectSuccess("call load --json --duration 5"));
  EXPECT_EQ(report["failed"], 0);
  EXPECT_GT(report["succeeded"], 0);
}

TEST_F(RealServerTest, LoadRefusesWhatCannotRun) {
  ExpectRefusal("call load release --padding pss", "key release may not sign with pss");
  ExpectRefusal("call load --hash sha1", "no key that may sign with pkcs1v15 and sha1");
  ExpectRefusal("call load --operation sign --padding oaep", "oaep cannot sign");
  ExpectRefusal("call load --operation blind-sign --hash sha256", "takes no --padding or --hash");
  ExpectRefusal("call load --operation blind-sign jwt", "key jwt may not blind_sign");
  ExpectRefusal("call load --batch 4097", "1 to 4096");
  ExpectRefusal("call load --rate nan", "--rate");
  ExpectRefusal("call load --duration inf", "--duration");
}

using DemoTest = ShellTest;

constexpr char kDemo[] = R"(
    mkdir tmp
    demo() { TMPDIR=$PWD/tmp "$runfiles/tools/demo.sh" "$1" stampede openssl "${@:2}"; }
)";

TEST_F(DemoTest, SignsVerifiesAndCleansUp) {
  const std::string out =
      ExpectSuccess(absl::StrCat(kDemo, "demo $runfiles/server/stampede-server --batch 8"));
  EXPECT_THAT(out, HasSubstr("Verified OK"));
  EXPECT_THAT(out, ContainsRegex("Engine .*Rate +[1-9][0-9]* items/s.*Latency +p50"));
  EXPECT_EQ(ExpectSuccess("ls -A tmp"), "");
}

TEST_F(DemoTest, CleansUpWhenTheServerDoesNotStart) {
  const Outcome outcome = Run(absl::StrCat(kDemo, "demo false"));
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_THAT(outcome.err, HasSubstr("did not start"));
  EXPECT_EQ(ExpectSuccess("ls -A tmp"), "");
}

}  // namespace
}  // namespace stampede
