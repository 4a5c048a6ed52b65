#include "server/core/permits.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <list>
#include <optional>
#include <string>

#include "proto/wire_limits.h"
#include "server/core/errors.h"
#include "server/core/test_rig.h"

namespace stampede {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr int64_t kCall = 10;

class PermitsTest : public testing::Test {
 protected:
  struct Call {
    std::string verdict = "waits";  // Then "OK", or "REASON: message".
    std::optional<Permit> permit{std::in_place};
  };

  ~PermitsTest() override {
    for (Call& call : calls) call.permit.reset();  // Oldest first, so that none still waits.
    EXPECT_EQ(rig.permits.bytes_in_flight(), 0);
  }

  Call& Ask(CallerId caller) {
    Call& call = calls.emplace_back();
    rig.permits.Ask(*call.permit, {caller}, [&call](const absl::Status& verdict) {
      call.verdict = verdict.ok() ? "OK" : absl::StrCat(ReasonOf(verdict), ": ", verdict.message());
    });
    return call;
  }

  // A call that has been read, and counts `bytes` in all.
  Call& Hold(CallerId caller, int64_t bytes) {
    Call& call = Ask(caller);
    EXPECT_EQ(call.verdict, "OK");
    call.permit->EndRead(bytes - kCall);
    return call;
  }

  TestRig rig{{},
              {.limits = {.bytes = 1000,
                          .most_bytes = 5000,
                          .bytes_per_call = kCall,
                          .unread_calls = 5,
                          .reads = 2}}};
  std::list<Call> calls;
};

auto IsRefusedFor(const char* cause) { return AllOf(StartsWith("QUEUE_FULL"), HasSubstr(cause)); }

TEST_F(PermitsTest, OneCallerMayHoldAllTheBytesUntilItsRepliesLeave) {
  Hold(1, 1000 - kCall - 1);
  Call& last = Hold(1, kCall + 1);
  EXPECT_EQ(rig.permits.bytes_in_flight(), 1000);
  EXPECT_THAT(Ask(1).verdict, IsRefusedFor("bytes"));
  EXPECT_EQ(rig.permits.bytes_in_flight(), 1000);
  last.permit.reset();
  EXPECT_EQ(Ask(1).verdict, "OK");
}

TEST_F(PermitsTest, AnotherCallerKeepsAnEqualPart) {
  Hold(1, 3000);
  Hold(2, 499);
  Hold(2, kCall).permit.reset();
  Hold(2, kCall);
  EXPECT_THAT(Ask(2).verdict, IsRefusedFor("bytes"));
  EXPECT_EQ(Ask(3).verdict, "OK");
}

TEST_F(PermitsTest, ACrowdStopsAtTheMostBytes) {
  for (CallerId caller = 1; caller <= 4; ++caller) Hold(caller, 1000);
  Hold(5, 999);
  Hold(6, kCall);
  EXPECT_THAT(Ask(7).verdict, IsRefusedFor("bytes"));
}

TEST_F(PermitsTest, ACallersCallsAreReadAFewAtATimeInOrder) {
  Call &first = Ask(1), &second = Ask(1), &third = Ask(1), &fourth = Ask(1);
  EXPECT_EQ(second.verdict, "OK");
  EXPECT_EQ(third.verdict, "waits");
  EXPECT_EQ(Ask(2).verdict, "OK") << "stalled uploads held up another caller";
  first.permit->EndRead();
  first.permit->EndRead();
  EXPECT_EQ(third.verdict, "OK");
  EXPECT_EQ(fourth.verdict, "waits");
  second.permit.reset();
  EXPECT_EQ(fourth.verdict, "OK");
}

TEST_F(PermitsTest, CallsThatWaitedAreJudgedAtTheirTurn) {
  Call &first = Ask(1), &second = Ask(1), &third = Ask(1), &fourth = Ask(1), &fifth = Ask(1);
  first.permit->EndRead(100);
  EXPECT_EQ(third.verdict, "OK");
  second.permit->EndRead(1000);
  EXPECT_THAT(fourth.verdict, IsRefusedFor("bytes"));
  EXPECT_THAT(fifth.verdict, IsRefusedFor("bytes"));
}

TEST_F(PermitsTest, ACallersUnreadCallsAreBounded) {
  Call& first = Ask(1);
  for (int i = 0; i < 3; ++i) Ask(1);
  EXPECT_EQ(Ask(1).verdict, "waits");
  EXPECT_THAT(Ask(1).verdict, IsRefusedFor("waiting to be read"));
  EXPECT_EQ(Ask(2).verdict, "OK");
  first.permit->EndRead();
  EXPECT_EQ(Ask(1).verdict, "waits");
}

TEST_F(PermitsTest, ByDefaultNoOneCallerCanOvershootToTheMostBytes) {
  Permits permits(rig.dispatcher);
  std::list<Permit> held;
  int granted = 0;
  for (int i = 0; i < 10'000; ++i) {
    permits.Ask(held.emplace_back(), {.caller = 1},
                [&](const absl::Status& verdict) { granted += verdict.ok(); });
  }
  for (Permit& permit : held) permit.EndRead(kMaxRequestBytes + kMaxReplyBytes);
  EXPECT_GE(granted, PermitLimits().reads);
  permits.Ask(held.emplace_back(), {.caller = 2}, [&](const absl::Status& verdict) {
    EXPECT_EQ(verdict, absl::OkStatus());
    granted = 0;
  });
  EXPECT_EQ(granted, 0);
}

}  // namespace
}  // namespace stampede
