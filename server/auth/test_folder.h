#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

namespace stampede {

// Creates or replaces a file that only the running test uses, and returns its path.
inline std::filesystem::path WriteTestFile(const std::string& name, std::string_view contents) {
  const std::filesystem::path folder =
      testing::TempDir() + testing::UnitTest::GetInstance()->current_test_info()->name();
  std::filesystem::create_directories(folder);
  std::ofstream(folder / name, std::ios::binary) << contents;
  return folder / name;
}

}  // namespace stampede
