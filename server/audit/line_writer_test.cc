#include "server/audit/line_writer.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <future>
#include <iterator>
#include <string>
#include <thread>

namespace stampede {
namespace {

using namespace std::chrono_literals;

class LineWriterTest : public testing::Test {
 protected:
  LineWriterTest() { EXPECT_EQ(pipe(pipe_.data()), 0); }

  std::string Read(size_t size) const {
    std::string text(size, 0);
    for (size_t have = 0; have < size;) have += read(pipe_[0], &text[have], size - have);
    return text;
  }

  std::array<int, 2> pipe_ = {};
};

TEST_F(LineWriterTest, AStalledReaderLosesNothingAndTheBacklogIsFullUntilItIsEmpty) {
  const std::string line(999, 'x');
  LineWriter writer(pipe_[1], {.max_bytes = 500'000, .flush_timeout = 30s});
  for (int i = 0; i < 499; ++i) writer.Write(line);
  EXPECT_FALSE(writer.backlog().full);
  for (int i = 499; i < 1000; ++i) writer.Write(line);
  for (int i = 0; i < 1000; ++i) {
    ASSERT_TRUE(i > 900 || writer.backlog().full) << i;
    ASSERT_EQ(Read(1000), line + "\n");
  }
  EXPECT_TRUE(writer.Flush());
  EXPECT_FALSE(writer.backlog().full);
  EXPECT_EQ(writer.backlog().bytes, 0);
}

TEST_F(LineWriterTest, AWaiterHearsOnceThatItsLinesLeftOrDidNot) {
  LineWriter writer(pipe_[1], {});
  std::promise<bool> early, late;
  writer.Write(std::string(999'999, 'x'));  // More than the pipe holds.
  writer.AfterWritten([&](bool written) { early.set_value(written); });
  std::future<bool> outcome = early.get_future();
  writer.GiveUpAfter(1h);
  EXPECT_EQ(outcome.wait_for(0s), std::future_status::timeout);
  writer.GiveUpAfter(0s);
  EXPECT_FALSE(outcome.get());

  outcome = late.get_future();
  writer.AfterWritten(
      [promise = std::move(late)](bool written) mutable { promise.set_value(written); });
  Read(1'000'000);
  EXPECT_TRUE(outcome.get());
}

TEST_F(LineWriterTest, AFlushWaitsForASlowReaderButNotForAStalledOne) {
  LineWriter writer(pipe_[1], {.flush_timeout = 1h});
  for (int i = 0; i < 500; ++i) writer.Write(std::string(999, 'x'));
  EXPECT_FALSE(writer.Flush());
  const std::jthread reader([this] {
    for (int i = 0; i < 50; ++i) Read(10'000), std::this_thread::sleep_for(30ms);
  });
  EXPECT_TRUE(writer.Flush());
}

TEST_F(LineWriterTest, ALineThatFailsIsKeptAndFillsTheBacklogByItsAge) {
  const int descriptor = open("/dev/full", O_WRONLY);
  LineWriter writer(descriptor, {.max_delay = 50ms, .flush_timeout = 50ms});
  writer.Write("first");
  EXPECT_FALSE(writer.Flush());
  EXPECT_TRUE(writer.backlog().full);
  dup2(pipe_[1], descriptor);
  writer.Write("next");
  EXPECT_EQ(Read(11), "first\nnext\n");
}

TEST_F(LineWriterTest, AShortWriteIsTakenUpWhereItEnded) {
  ASSERT_EQ(fcntl(pipe_[1], F_SETFL, O_NONBLOCK), 0);
  std::string line;
  for (int i = 0; i < 50'000; ++i) line += std::to_string(i);
  LineWriter writer(pipe_[1], {.flush_timeout = 50ms});
  writer.Write(line);
  writer.Write("next");
  EXPECT_FALSE(writer.Flush());
  EXPECT_TRUE(Read(line.size() + 6) == line + "\nnext\n");
}

TEST_F(LineWriterTest, AnEarlierProcesssUnfinishedLineIsEnded) {
  const std::string path = testing::TempDir() + "/audit.jsonl";
  for (const char* before : {"torn", "torn\n"}) {
    std::ofstream(path) << before;
    LineWriter writer(open(path.c_str(), O_WRONLY | O_APPEND), {.flush_timeout = 30s});
    writer.Write("next");
    ASSERT_TRUE(writer.Flush());
    std::ifstream file(path);
    EXPECT_EQ(std::string(std::istreambuf_iterator<char>(file), {}), "torn\nnext\n");
  }
}

}  // namespace
}  // namespace stampede
