#include "base/file_watch.h"

#include <gtest/gtest.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <string_view>
#include <thread>

namespace stampede {
namespace {

class FileWatchTest : public testing::Test {
 protected:
  FileWatchTest() { std::filesystem::create_directories(root_); }
  ~FileWatchTest() override { std::filesystem::remove_all(root_); }

  void Write(const char* file, std::string_view contents) const {
    std::ofstream(root_ / file) << contents;
  }
  void Remove(const char* file) const { std::filesystem::remove(root_ / file); }

  // `watch` has seen "file", which it must refuse for as long as a writer has it open.
  void ExpectWaitsForTheWriter(FileWatch& watch) const {
    std::ofstream writer(root_ / "file");
    writer << "half" << std::flush;
    EXPECT_TRUE(watch.Changed(root_ / "file"));
    EXPECT_FALSE(watch.Changed(root_ / "file"));
    EXPECT_TRUE(absl::IsUnavailable(watch.Read(root_ / "file").status()));
    EXPECT_EQ(AsText(watch.ReadEvenIfOpen(root_ / "file").value()), "half");
    std::filesystem::rename(root_ / "file", root_ / "moved");
    EXPECT_FALSE(watch.Changed(root_ / "moved"));
    writer.close();
    EXPECT_TRUE(watch.Changed(root_ / "moved"));
    EXPECT_TRUE(watch.Read(root_ / "moved").ok());
  }

  const std::filesystem::path root_ = std::filesystem::path(testing::TempDir()) / "file_watch";
};

TEST_F(FileWatchTest, ReportsEachChangeOfContentsOnce) {
  FileWatch watch;
  EXPECT_TRUE(watch.Changed(root_ / "file"));
  EXPECT_FALSE(watch.Changed(root_ / "file"));
  // Within one tick of the file system's clock, and of one size.
  for (const char* contents : {"1", "2", "3", ""}) {
    Write("file", contents);
    EXPECT_TRUE(watch.Changed(root_ / "file"));
    EXPECT_FALSE(watch.Changed(root_ / "file"));
  }
  Write("copy", "");
  EXPECT_FALSE(watch.Changed(root_ / "copy"));
  Remove("copy");
  EXPECT_TRUE(watch.Changed(root_ / "copy"));
}

TEST_F(FileWatchTest, ReadsOnlyWhatItSaw) {
  FileWatch watch;
  Write("file", "1");
  watch.Changed(root_ / "file");
  EXPECT_EQ(AsText(watch.Read(root_ / "file").value()), "1");
  Write("file", "2");
  EXPECT_TRUE(absl::IsAborted(watch.Read(root_ / "file").status()));
}

TEST_F(FileWatchTest, RefusesAFileUntilItsWriterHasClosedIt) {
  FileWatch watch;
  ExpectWaitsForTheWriter(watch);
}

TEST_F(FileWatchTest, KnowsTheWriterOfAnotherUsersFile) {
  Write("file", "old");
  if (chown((root_ / "file").c_str(), geteuid() + 1, -1) != 0) {
    GTEST_SKIP() << "only root can give a file to another user";
  }
  std::jthread([this] {  // Capabilities are a thread's own.
    __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    std::array<__user_cap_data_struct, 2> capabilities = {};
    ASSERT_EQ(syscall(SYS_capget, &header, capabilities.data()), 0);
    capabilities[0].effective &= ~(1U << CAP_LEASE);
    ASSERT_EQ(syscall(SYS_capset, &header, capabilities.data()), 0);
    FileWatch watch;
    watch.Changed(root_ / "file");
    ExpectWaitsForTheWriter(watch);
    std::filesystem::resize_file(root_ / "moved", 2);  // By its name, so nothing is left open.
    EXPECT_TRUE(watch.Changed(root_ / "moved"));
    EXPECT_TRUE(watch.Read(root_ / "moved").ok());
  })
      .join();
}

TEST_F(FileWatchTest, AFileRenamedOverAnOpenOneIsTaken) {
  std::ofstream writer(root_ / "file");
  writer << "half" << std::flush;
  FileWatch watch;
  watch.Changed(root_ / "file");
  Write("copy", "whole");
  std::filesystem::rename(root_ / "copy", root_ / "file");
  EXPECT_TRUE(watch.Changed(root_ / "file"));
  EXPECT_EQ(AsText(watch.Read(root_ / "file").value()), "whole");
}

}  // namespace
}  // namespace stampede
