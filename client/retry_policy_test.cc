#include "client/retry_policy.h"

#include <gtest/gtest.h>

#include "client/errors.h"

namespace stampede {
namespace {

using namespace std::chrono_literals;

const absl::Status kMiss = absl::NotFoundError("no such version");

class RetryPolicyTest : public testing::Test {
 protected:
  // How many answers from `replica` it takes to end an item.
  int AttemptsUntilFinal(const absl::Status& error, uint64_t replica) {
    int count = 1;
    while (policy_.Backoff(error, replica, attempts_)) ++count;
    return count;
  }

  RetryPolicy policy_{/*max_failures=*/50};
  Attempts attempts_;
  const RetryPolicy::Clock::time_point start_ = {};
  const uint64_t first_ = policy_.NoteReplica("first", start_);
};

TEST_F(RetryPolicyTest, BackoffDoublesUpTo640Milliseconds) {
  for (const auto wait : {10ms, 20ms, 40ms, 80ms, 160ms, 320ms, 640ms, 640ms, 640ms}) {
    EXPECT_EQ(policy_.Backoff(absl::ResourceExhaustedError(""), 0, attempts_), wait);
  }
  EXPECT_EQ(AttemptsUntilFinal(absl::UnavailableError(""), 0), 50 - 9);
}

TEST_F(RetryPolicyTest, OnlyARunOfRejectedHandshakesIsFinal) {
  const absl::Status rejected =
      ErrorWithReason(absl::StatusCode::kUnavailable, "HANDSHAKE_FAILED", "");
  EXPECT_TRUE(policy_.Backoff(rejected, 0, attempts_));
  EXPECT_TRUE(policy_.Backoff(absl::UnavailableError(""), 0, attempts_));
  EXPECT_EQ(AttemptsUntilFinal(rejected, 0), 7);
}

TEST_F(RetryPolicyTest, AProxysTimeoutIsRetried) {
  EXPECT_EQ(policy_.Backoff(absl::DeadlineExceededError(""), 0, attempts_), 10ms);
}

TEST_F(RetryPolicyTest, ARefusedIdentityIsRetriedOnceIfThereIsAnother) {
  const absl::Status refused = absl::UnauthenticatedError("");
  EXPECT_EQ(policy_.Backoff(refused, 0, attempts_, /*renewed=*/false), std::nullopt);
  EXPECT_EQ(policy_.Backoff(refused, 0, attempts_, /*renewed=*/true), 0ms);
  EXPECT_EQ(policy_.Backoff(refused, 0, attempts_, /*renewed=*/true), std::nullopt);
}

TEST_F(RetryPolicyTest, AnAttemptAfterABackoffMayRenewItsIdentityAgain) {
  const absl::Status refused = absl::UnauthenticatedError("");
  EXPECT_EQ(policy_.Backoff(refused, 0, attempts_, /*renewed=*/true), 0ms);
  EXPECT_EQ(policy_.Backoff(absl::UnavailableError(""), 0, attempts_), 10ms);
  EXPECT_EQ(policy_.Backoff(refused, 0, attempts_, /*renewed=*/true), 0ms);
}

TEST_F(RetryPolicyTest, APauseIsFromHalfTheBackoffToAllOfIt) {
  EXPECT_EQ(Pause(absl::UnavailableError(""), 40ms, 0), 20ms);
  EXPECT_EQ(Pause(absl::UnavailableError(""), 40ms, 1), 40ms);
}

TEST_F(RetryPolicyTest, ARevocationIsFinalAndAnotherKidIsAMiss) {
  const auto code = absl::StatusCode::kFailedPrecondition;
  EXPECT_EQ(AttemptsUntilFinal(ErrorWithReason(code, "VERSION_DISABLED", ""), first_), 1);
  EXPECT_EQ(AttemptsUntilFinal(ErrorWithReason(code, "KID_MISMATCH", ""), first_), 4);
}

TEST_F(RetryPolicyTest, AMissIsFinalOnceEveryReplicaHasHadOne) {
  const uint64_t second = policy_.NoteReplica("second", start_);
  for (int i = 0; i < 10; ++i) EXPECT_TRUE(policy_.Backoff(kMiss, first_, attempts_));
  EXPECT_FALSE(policy_.Backoff(kMiss, second, attempts_));
}

TEST_F(RetryPolicyTest, AReplicaThatHasGoneIsAwaitedBrieflyAndThenForgotten) {
  EXPECT_EQ(AttemptsUntilFinal(kMiss, policy_.NoteReplica("second", start_ + 29s)), 32);
  attempts_ = {};
  EXPECT_EQ(AttemptsUntilFinal(kMiss, policy_.NoteReplica("second", start_ + 30s)), 4);
}

}  // namespace
}  // namespace stampede
