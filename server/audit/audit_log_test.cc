#include "server/audit/audit_log.h"

#include <gmock/gmock.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace stampede {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using Tallies = std::vector<KeyTally>;

class AuditLogTest : public testing::Test {
 protected:
  std::vector<std::string> TakeLines() { return std::exchange(lines_, {}); }

  absl::Time now_ = absl::UnixEpoch();
  std::vector<std::string> lines_;
  std::unique_ptr<AuditLog> log_ = std::make_unique<AuditLog>(
      [this](std::string_view line) { lines_.emplace_back(line); },
      AuditLog::Options{.replica = "a", .denials_per_second = 2, .now = [this] { return now_; }});
};

TEST_F(AuditLogTest, AChangeIsOneObject) {
  log_->RecordChange({.subject = "key", .action = "added", .key = "jwt", .version = 2});
  EXPECT_THAT(
      TakeLines(),
      ElementsAre(R"({"time":"1970-01-01T00:00:00.000Z","replica":"a","seq":1,)"
                  R"("audit":"change","subject":"key","action":"added","key":"jwt","version":2})"));
}

TEST_F(AuditLogTest, CallersTextIsEscapedAndBounded) {
  const std::string longest(256, 'k');
  log_->RecordDenial({.identity = "a\n\"}\x1b\x7f\xff\u2028", .key = longest});
  log_->RecordDenial({.key = longest.substr(1) + "\u00e9"});
  EXPECT_THAT(TakeLines(),
              ElementsAre(EndsWith(R"("identity":"a\n\"}\u001b\u007f\ufffd\u2028","key":")" +
                                   longest + "\"}"),
                          EndsWith(R"(kk\ufffd..."})")));
}

TEST_F(AuditLogTest, DenialsAreLimitedEachSecondAndTheRestCounted) {
  for (int i = 0; i < 5; ++i) log_->RecordDenial({});
  now_ += absl::Seconds(1) - absl::Nanoseconds(1);
  log_->RecordDenial({});
  EXPECT_THAT(TakeLines(), SizeIs(2));
  log_->RecordDenial({.identity = "known"});
  EXPECT_THAT(TakeLines(), SizeIs(1));

  now_ += absl::Nanoseconds(1);
  log_->RecordDenial({});
  log_->Tick();
  log_->Tick();
  EXPECT_THAT(TakeLines(), ElementsAre(HasSubstr(R"("audit":"denial")"),
                                       EndsWith(R"("audit":"denials_suppressed","count":4})")));
}

TEST_F(AuditLogTest, WhileBlockedDenialsAreOnlyCounted) {
  log_->SetBlocked(true);
  log_->RecordDenial({});
  log_->Tick();
  EXPECT_THAT(TakeLines(), IsEmpty());
  log_->SetBlocked(false);
  log_->Tick();
  EXPECT_THAT(TakeLines(), ElementsAre(EndsWith(R"("audit":"denials_suppressed","count":1})")));
}

TEST_F(AuditLogTest, AFirstUseIsWrittenAtTheNextTickAndTheRestEachInterval) {
  log_->Count("me", "sign", Tallies{{"jwt", 3, 1}});
  log_->Tick();
  EXPECT_THAT(TakeLines(),
              ElementsAre(R"({"time":"1970-01-01T00:00:00.000Z","replica":"a","seq":1,)"
                          R"("audit":"usage","since":"1970-01-01T00:00:00.000Z","identity":"me",)"
                          R"("operation":"sign","key":"jwt","ok":3,"failed":1})"));

  log_->Count("me", "sign", Tallies{{"jwt", 4}, {"web", 1}});
  now_ += absl::Seconds(9) - absl::Nanoseconds(1);
  log_->Tick();
  EXPECT_THAT(TakeLines(), ElementsAre(EndsWith(R"("key":"web","ok":1,"failed":0})")));
  now_ += absl::Nanoseconds(1);
  log_->Tick();
  EXPECT_THAT(TakeLines(), ElementsAre(EndsWith(R"("key":"jwt","ok":4,"failed":0})")));

  log_->Count("me", "sign", Tallies{{"jwt", 2}});
  log_->Tick();
  EXPECT_THAT(TakeLines(), ElementsAre(EndsWith(R"("key":"jwt","ok":2,"failed":0})")));
}

TEST_F(AuditLogTest, AStopComesAfterTheLastCounts) {
  log_->RecordStart("1.2.3");
  log_->Count("me", "sign", Tallies{{"jwt", 2}});
  log_->RecordStop("a signal");
  log_.reset();
  const std::vector<std::string> lines = TakeLines();
  ASSERT_THAT(lines, SizeIs(3));
  const auto after = [&](int seq) {
    const std::string hash = absl::BytesToHexString(AsText(Sha256(AsBytes(lines[seq - 1]))));
    return absl::StrCat(R"("seq":)", seq + 1, R"(,"prev":")", hash, R"(","audit":)");
  };
  EXPECT_THAT(lines, ElementsAre(EndsWith(R"("seq":1,"audit":"start","release":"1.2.3"})"),
                                 HasSubstr(after(1) + R"("usage")"),
                                 EndsWith(after(2) + R"("stop","detail":"a signal"})")));
}

TEST_F(AuditLogTest, ManyRowsKeepTheirNamesAndEndTheIntervalEarly) {
  constexpr int kRows = 66'000;
  for (int i = 0; i < kRows; ++i) log_->Count(absl::StrCat(i), "sign", Tallies{{"jwt", 1}});
  now_ += absl::Seconds(2);
  log_->Tick();
  EXPECT_EQ(TakeLines().size(), kRows);
  log_->Count("0", "sign", Tallies{{"jwt", 1}});
  log_->Tick();
  EXPECT_THAT(TakeLines(), SizeIs(1));
}

}  // namespace
}  // namespace stampede
