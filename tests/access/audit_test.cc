// What a real server's audit log says, and what it must not.

#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "tests/access/secure_server.h"

namespace stampede {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;
using testing::Not;

class AuditTest : public SecureServerTest {
 protected:
  AuditTest() { StartWith(options_); }

  // The audit lines that have all of `fields`, a JSON object.
  std::vector<Json> Lines(std::string_view fields) const {
    std::vector<Json> found;
    for (const std::string_view text : absl::StrSplit(server->Log(), '\n')) {
      if (!text.starts_with('{') || !text.ends_with('}')) continue;
      const Json line = Json::parse(text);
      Json merged = line;
      merged.update(Json::parse(fields));
      if (merged == line) found.push_back(line);
    }
    return found;
  }

  int Sum(std::string_view fields, const char* number) const {
    int sum = 0;
    for (const Json& line : Lines(fields)) sum += line.value(number, 0);
    return sum;
  }

  const ServerProcess::Options options_ = SecureOptions();
};

TEST_F(AuditTest, RecordsChangesDenialsAndCounts) {
  const RawClient member = Caller(client_ca_.IssueClient(kMember));
  member.Call("BatchSign", Repeated(SignRequestFor("jwt"), 3));
  member.Call("Sign", SignRequestFor("jwt"));
  member.Call("BatchSign", Repeated(SignRequestFor("x\n{\"audit\":\"forged\"}"), 2));
  TokenCaller(kMemberToken).Call("Sign", SignRequestFor("jwt"));
  Caller().Call("Sign", SignRequestFor("jwt"));
  ASSERT_EQ(server->Stop(), 0);

  for (const char* fields : {
           R"({"audit":"change", "subject":"key", "action":"key_added", "key":"jwt"})",
           R"({"audit":"change", "subject":"access", "action":"loaded"})",
           R"({"audit":"change", "subject":"tls", "action":"loaded"})",
           R"({"audit":"denial", "reason":"UNAUTHENTICATED", "method":"Sign"})",
           R"({"audit":"denial", "reason":"PERMISSION_DENIED", "method":"BatchSign", "items":2,
               "identity":"spiffe://example.org/member", "key":"x\n{\"audit\":\"forged\"}"})",
           R"({"audit":"usage", "identity":"pipeline", "key":"jwt", "ok":1})",
       }) {
    EXPECT_EQ(Lines(fields).size(), 1) << fields << "\n" << server->Log();
  }
  EXPECT_EQ(Lines(R"({"audit":"forged"})").size(), 0);
  EXPECT_EQ(
      Sum(R"({"identity":"spiffe://example.org/member", "operation":"sign", "key":"jwt"})", "ok"),
      4);
}

TEST_F(AuditTest, UsesAreOnRecordBeforeAStop) {
  const RawClient member = TokenCaller(kMemberToken);
  for (const int total : {5, 10}) {
    member.Call("BatchSign", Repeated(SignRequestFor("jwt"), 5));
    EXPECT_TRUE(Eventually([&] { return Sum(R"({"audit":"usage"})", "ok") == total; }));
  }
}

TEST_F(AuditTest, NumberedLinesRunFromAStartToAStopUnderTheReplicasName) {
  ServerProcess::Options options = options_;
  options.flags.emplace_back("--replica=east-1");
  StartWith(options);
  TokenCaller(kMemberToken).Call("Sign", SignRequestFor("jwt"));
  ASSERT_EQ(server->Stop(), 0);
  const std::vector<Json> lines = Lines(R"({"replica":"east-1"})");
  ASSERT_GT(lines.size(), 2);
  for (size_t i = 0; i < lines.size(); ++i) EXPECT_EQ(lines[i]["seq"].get<size_t>(), i + 1);
  EXPECT_EQ(lines.front()["audit"].get<std::string>(), "start");
  EXPECT_EQ(lines.back()["audit"].get<std::string>(), "stop");
}

TEST_F(AuditTest, EveryDenialIsWrittenOrCounted) {
  constexpr int kCalls = 200;
  const RawClient stranger = Caller();
  for (int i = 0; i < kCalls; ++i) stranger.Call("GetServerInfo", "");
  ASSERT_EQ(server->Stop(), 0);
  EXPECT_EQ(
      Lines(R"({"audit":"denial"})").size() + Sum(R"({"audit":"denials_suppressed"})", "count"),
      kCalls);
}

TEST_F(AuditTest, NoSecretReachesALogAMetricOrAnError) {
  v1::SignRequest sign = SignRequestFor("jwt");
  sign.set_digest("a-digest-of-thirty-two-letters!!");
  const RawClient member = TokenCaller(kMemberToken);
  EXPECT_EQ(member.Call("Sign", sign).code, grpc::OK);
  const std::string plaintext = "a-wrapped-secret";
  ASSERT_EQ(member.Get<v1::DecryptResponse>("Decrypt", DecryptRequestFor(plaintext)).plaintext(),
            plaintext);
  sign.set_key("other");
  std::string shown = member.Call("Sign", sign).message;
  shown += TokenCaller("mistyped-token").Call("Sign", sign).message;
  shown += Caller({}, {kMemberToken}).Call("Sign", sign).message;
  Reload("tls.crt", options_.files.at("tls.key"), "tls", "refused");
  shown += HttpGet("/metrics");
  ASSERT_EQ(server->Stop(), 0);
  shown += server->Log();

  for (const std::string& secret :
       std::vector<std::string>{kMemberToken, "mistyped-token", sign.digest(), plaintext,
                                options_.files.at("tls.key").substr(100, 30),
                                options_.key_files.at("jwt.pem").substr(1010, 30)}) {
    for (const std::string& form :
         {secret, absl::BytesToHexString(secret), absl::Base64Escape(secret)}) {
      EXPECT_THAT(shown, Not(HasSubstr(form)));
    }
  }
}

}  // namespace
}  // namespace stampede
