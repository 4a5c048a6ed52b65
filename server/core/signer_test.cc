#include "server/core/signer.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <deque>
#include <filesystem>
#include <fstream>
#include <thread>

#include "absl/strings/str_replace.h"
#include "rsa/test_keys.h"
#include "server/core/errors.h"
#include "server/core/operations.h"
#include "server/core/test_rig.h"

namespace stampede {
namespace {

using ::testing::AllOf;
using ::testing::AnyOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::ResultOf;
using SignRequest = TestRequest<SignOperation>;

constexpr std::string_view kDigest = "0123456789abcdef0123456789abcdef";

auto HasReason(const std::string& reason) { return ResultOf(ReasonOf, reason); }

std::vector<StoredKey> Keys() {
  const StoredVersion version = {1, true, TestKey(1024, 1024), "kid"};
  const Policy policy = Policy::Default(Purpose::kSign);
  return {{"other", policy, 1, {version}},
          {"sign", policy, 1, {version}},
          {"strict", policy, 1, {version}}};
}

SignItem ItemFor(std::string_view key, uint32_t version = 0) {
  return {{key, version},         Padding::kPkcs1v15, Hash::kSha256, SignItem::Input::kDigest,
          /*longest_salt=*/false, AsBytes(kDigest)};
}

class SignerTest : public testing::Test {
 protected:
  SignerTest() {
    Grant("s*");
    access = AccessControl::Open({.file = file}).value();
    rig.emplace(
        Keys(),
        RigOptions{.dispatch = {.max_queue = 4}, .limits = {.reads = 2}, .access = access.get()});
  }

  // To the token "test", whose identity is "issuer".
  void Grant(std::string_view keys) const {
    std::ofstream(file + ".new")
        << "rules:\n  - identity: issuer\n    operations: [sign]\n    keys: ['" << keys
        << "']\n    token_sha256: "
           "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08\n";
    std::filesystem::rename(file + ".new", file);
  }

  void Admit(Request& request, Method method = Method::kBatchSign,
             std::string_view header = "Bearer test") const {
    rig->signer.Admit(request, {.method = method, .credentials = {1, header}});
  }

  SignRequest& Submit(const std::vector<SignItem>& items) {
    SignRequest& request = requests.emplace_back();
    Admit(request);
    EXPECT_TRUE(request.AwaitPermit());
    request.Submit(rig->signer, items);
    return request;
  }

  // Holds the engine, and leaves `items` waiting.
  void Queue(int items) {
    rig->engine->Hold();
    Submit({ItemFor("sign")});
    rig->engine->AwaitBatches(1);
    Submit(std::vector(items, ItemFor("sign")));
  }

  void RunAll() {
    rig->engine->Release();
    for (SignRequest& request : requests) EXPECT_TRUE(request.AwaitStatus().ok());
  }

  const std::string file = testing::TempDir() + "/signer_access.yaml";
  std::unique_ptr<AccessControl> access;
  std::optional<TestRig> rig;
  std::deque<SignRequest> requests;
};

TEST_F(SignerTest, ACallWithNoIdentityIsRefusedUnreadAndLogged) {
  SignRequest request;
  Admit(request, Method::kSign, "Bearer other");
  EXPECT_FALSE(request.AwaitPermit());
  EXPECT_THAT(request.AwaitStatus(), HasReason("UNAUTHENTICATED"));
  EXPECT_THAT(rig->audit_lines, HasSubstr(R"("reason":"UNAUTHENTICATED","method":"Sign")"));
  EXPECT_EQ(rig->permits.bytes_in_flight(), 0);
}

TEST_F(SignerTest, ItemsAreAuthorizedOneByOneAndTalliedByKey) {
  SignRequest& request = Submit({ItemFor("sign"), ItemFor("other"), ItemFor("sign"),
                                 ItemFor("absent"), ItemFor("sabsent"), ItemFor("strict", 9)});
  ASSERT_TRUE(request.AwaitStatus().ok());
  EXPECT_THAT(request.released,
              ElementsAre(HasReason(""), HasReason("PERMISSION_DENIED"), HasReason(""),
                          HasReason("PERMISSION_DENIED"), HasReason("KEY_NOT_FOUND"),
                          HasReason("VERSION_NOT_FOUND")));
  EXPECT_THAT(request.outputs[2], EndsWith(kDigest));
  EXPECT_EQ(absl::StrReplaceAll(request.released[1].message(), {{"other", "absent"}}),
            request.released[3].message());
  rig->audit.Flush();
  EXPECT_THAT(
      rig->audit_lines,
      AllOf(HasSubstr(R"("key":"other","items":2)"), HasSubstr(R"("key":"sign","ok":2,"failed":0)"),
            HasSubstr(R"("key":"strict","ok":0,"failed":1)"), Not(HasSubstr("absent"))));
}

TEST_F(SignerTest, ACallWhoseReplyCannotBeSentRunsNothingAndFailsEveryItem) {
  SignRequest request;
  request.reply_size = Error(reason::kReplyTooLarge, "too large");
  Admit(request);
  request.Submit(rig->signer, {ItemFor("sign"), ItemFor("sign"), ItemFor("strict", 9)});
  EXPECT_THAT(request.AwaitStatus(), HasReason("REPLY_TOO_LARGE"));
  EXPECT_THAT(rig->engine->batch_sizes(), IsEmpty());
  rig->audit.Flush();
  EXPECT_THAT(rig->audit_lines, AllOf(HasSubstr(R"("key":"sign","ok":0,"failed":2)"),
                                      HasSubstr(R"("key":"strict","ok":0,"failed":1)")));
}

TEST_F(SignerTest, UnverifiedBlockIsNotReleased) {
  rig->engine->FailChecksOf(kDigest.back());
  SignRequest& request = Submit({ItemFor("sign")});
  ASSERT_TRUE(request.AwaitStatus().ok());
  EXPECT_THAT(request.released, ElementsAre(HasReason("CHECK_FAILED")));
  EXPECT_THAT(request.released[0].message(), HasSubstr("withheld"));
  EXPECT_THAT(request.outputs, Each(IsEmpty()));
}

TEST_F(SignerTest, ARightThatIsWithdrawnWhileTheRequestArrivesIsGone) {
  SignRequest request;
  Admit(request);
  Grant("other");
  ASSERT_TRUE(access->Reload().value());
  request.Submit(rig->signer, {ItemFor("sign"), ItemFor("other")});
  ASSERT_TRUE(request.AwaitStatus().ok());
  EXPECT_THAT(request.released, ElementsAre(HasReason("PERMISSION_DENIED"), HasReason("")));
}

TEST_F(SignerTest, AFullShareRefusesOperationsUnreadButNeverOneThatWasRead) {
  SignRequest begun, refused, question;
  Admit(begun);
  Queue(4);
  Admit(refused);
  EXPECT_FALSE(refused.AwaitPermit());
  EXPECT_THAT(refused.AwaitStatus(), HasReason("QUEUE_FULL"));
  Admit(question, Method::kGetKey);
  EXPECT_TRUE(question.AwaitPermit());
  begun.Submit(rig->signer, std::vector(100, ItemFor("sign")));
  EXPECT_THAT(rig->Scrape(), AllOf(HasSubstr("refused_requests_total{reason=\"queue_full\"} 1\n"),
                                   HasSubstr("queue_depth{engine=\"cpu\"} 104\n")));
  RunAll();
  EXPECT_TRUE(begun.AwaitStatus().ok());
}

TEST_F(SignerTest, ABurstOvershootsItsShareOnlyByTheCallsBeingRead) {
  Queue(3);
  std::deque<SignRequest> burst(10);
  for (SignRequest& request : burst) Admit(request);
  EXPECT_TRUE(burst[2].undecided());
  int read = 0;
  for (SignRequest& request : burst) {
    if (!request.AwaitPermit()) continue;
    request.Submit(rig->signer, {ItemFor("sign")});
    ++read;
  }
  EXPECT_EQ(read, 3);  // The one that fitted, and two more.
  RunAll();
  for (SignRequest& request : burst) {
    EXPECT_THAT(request.AwaitStatus(), AnyOf(HasReason(""), HasReason("QUEUE_FULL")));
  }
}

TEST_F(SignerTest, PublicCallsHoldUpNoPrivateCallOfTheirCaller) {
  std::deque<SignRequest> verifying(10);
  for (SignRequest& request : verifying) Admit(request, Method::kVerify);
  SignRequest signing;
  Admit(signing);
  ASSERT_FALSE(signing.undecided());
  EXPECT_TRUE(signing.AwaitPermit());
}

TEST_F(SignerTest, AnUnsentReplyHoldsItsBytesButNoKey) {
  const std::weak_ptr<const KeySet> keys = rig->keys.Get();
  {
    SignRequest request;
    request.reply_size = 300;
    Admit(request);
    request.Submit(rig->signer, {ItemFor("sign")}, /*bytes=*/50);
    ASSERT_TRUE(request.AwaitStatus().ok());
    rig->Publish({});
    EXPECT_TRUE(keys.expired());
    EXPECT_EQ(rig->permits.bytes_in_flight(), 350 + PermitLimits().bytes_per_call);
  }
  EXPECT_EQ(rig->permits.bytes_in_flight(), 0);
}

TEST_F(SignerTest, ADrainRefusesOperationsWhetherReadOrNot) {
  SignRequest begun, late;
  Admit(begun);
  ASSERT_TRUE(rig->dispatcher.Drain({}));
  Admit(late);
  EXPECT_FALSE(late.AwaitPermit());
  begun.Submit(rig->signer, {ItemFor("sign")});
  EXPECT_THAT(late.AwaitStatus(), HasReason("DRAINING"));
  EXPECT_THAT(begun.AwaitStatus(), HasReason("DRAINING"));
  EXPECT_THAT(rig->Scrape(), HasSubstr("refused_requests_total{reason=\"draining\"} 2\n"));
}

TEST_F(SignerTest, ABlockedAuditLogRefusesOperationsWhetherReadOrNot) {
  SignRequest begun, late, afterwards;
  Admit(begun);
  rig->audit.SetBlocked(true);
  Admit(late);
  EXPECT_FALSE(late.AwaitPermit());
  begun.Submit(rig->signer, {ItemFor("sign")});
  EXPECT_THAT(late.AwaitStatus(), HasReason("AUDIT_BLOCKED"));
  EXPECT_THAT(begun.AwaitStatus(), HasReason("AUDIT_BLOCKED"));
  rig->audit.SetBlocked(false);
  Admit(afterwards);
  EXPECT_TRUE(afterwards.AwaitPermit());
}

TEST_F(SignerTest, WithoutRulesOnlyTheOwnUserAndRootPassTheGate) {
  const Gate gate(nullptr, rig->audit, /*own_user=*/1000);
  const auto verdict = [&](std::optional<uid_t> user) {
    Caller caller = {.user = user};
    return gate.Authenticate(caller).value();
  };
  EXPECT_TRUE(verdict(1000).ok());
  EXPECT_TRUE(verdict(0).ok());
  EXPECT_THAT(verdict(1001), HasReason("PERMISSION_DENIED"));
  EXPECT_THAT(verdict(std::nullopt), HasReason("PERMISSION_DENIED"));
  EXPECT_THAT(rig->audit_lines, AllOf(HasSubstr("user 1001"), HasSubstr("does not say")));
}

// Most of its worth is under TSan.
TEST_F(SignerTest, EveryCallEndsOnceWhileKeysAndRulesReload) {
  std::atomic<int> signatures = 0;
  {
    const std::jthread reloader([&](const std::stop_token& stop) {
      for (int round = 0; !stop.stop_requested(); ++round) {
        rig->Publish(Keys());
        Grant(round % 2 == 0 ? "*" : "s*");
        EXPECT_TRUE(access->Reload().ok());
        rig->audit.Flush();
        rig->Scrape();
      }
    });
    std::vector<std::jthread> callers(6);
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] {
        for (int round = 0; round < 200; ++round) {
          SignRequest request;
          Admit(request);
          if (request.AwaitPermit()) request.Submit(rig->signer, std::vector(3, ItemFor("sign")));
          EXPECT_THAT(request.AwaitStatus(), AnyOf(HasReason(""), HasReason("QUEUE_FULL")));
          EXPECT_THAT(request.outputs, Each(EndsWith(kDigest)));
          signatures += request.outputs.size();
        }
      });
    }
  }
  EXPECT_GT(signatures, 0);
  EXPECT_THAT(rig->Scrape(), HasSubstr(absl::StrCat(R"(code="OK",engine="cpu",operation="sign"} )",
                                                    signatures.load(), "\n")));
  EXPECT_EQ(rig->permits.bytes_in_flight(), 0);
}

}  // namespace
}  // namespace stampede
