#include "base/file_watch.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <string_view>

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

}  // namespace
}  // namespace stampede
