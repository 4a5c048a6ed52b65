#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "rsa/test_keys.h"

namespace stampede {

// Two empty key folders, a and b, under `root_`.
class FolderFixture : public testing::Test {
 protected:
  FolderFixture() {
    for (const auto& folder : folders_) std::filesystem::create_directories(folder);
  }
  ~FolderFixture() override { std::filesystem::remove_all(root_); }

  static std::shared_ptr<const PrivateKey> Key(int index) {
    return TestKey(1024, 1024, 65537, index);
  }
  static std::string Pem(int index = 0) { return TestPem(*Key(index)); }
  // `members` are further ones, such as "use": "enc".
  static std::string Jwk(std::string_view members) {
    const auto encode = [](ByteView number) { return absl::WebSafeBase64Escape(AsText(number)); };
    return absl::StrCat(R"({"kty": "RSA", "e": "AQAB", "n": ")",
                        encode(Key(0)->public_key().modulus()), R"(", "d": ")",
                        encode(Key(0)->ExposeSecretNumbers().d), "\", ", members, "}");
  }
  static std::string Lines(const std::vector<absl::Status>& errors) {
    return absl::StrJoin(errors, "\n", [](std::string* out, const absl::Status& error) {
      out->append(error.message());
    });
  }

  void Write(const std::filesystem::path& file, std::string_view contents) const {
    std::filesystem::create_directories((root_ / file).parent_path());
    std::ofstream(root_ / file) << contents;
  }
  void Remove(const std::filesystem::path& file) const {
    std::filesystem::remove_all(root_ / file);
  }

  const std::filesystem::path root_ = std::filesystem::path(testing::TempDir()) / "keystore_test";
  std::vector<std::filesystem::path> folders_ = {root_ / "a", root_ / "b"};
};

}  // namespace stampede
