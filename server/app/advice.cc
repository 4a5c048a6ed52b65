#include "server/app/advice.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/quoted.h"
#include "keystore/folder/scan.h"

namespace stampede {
namespace {

// A Kubernetes Secret's folder has every permission, on a mount that is read-only.
bool OthersCanWrite(const std::filesystem::path& path) {
  struct stat file = {};
  struct statvfs mount = {};
  return stat(path.c_str(), &file) == 0 && (file.st_mode & (S_IWGRP | S_IWOTH)) != 0 &&
         statvfs(path.c_str(), &mount) == 0 && (mount.f_flag & ST_RDONLY) == 0;
}

}  // namespace

std::vector<std::string> FindWritableKeys(std::span<const std::filesystem::path> folders) {
  std::vector paths(folders.begin(), folders.end());
  for (const FolderScan scan = ScanListings(ListFolders(folders));
       const auto& [name, key] : scan.keys) {
    for (const ListedFile& file : key.files) paths.push_back(file.path);
  }
  std::vector<std::string> findings;
  for (const std::filesystem::path& path : paths) {
    if (!OthersCanWrite(path)) continue;
    findings.emplace_back(
        FileFault(path, "users other than its owner can write it; use chmod go-w").message());
  }
  return findings;
}

std::vector<std::string> FindIdleRules(std::span<const Rule> rules, const Snapshot& keys) {
  std::vector<std::string> findings;
  for (const Rule& rule : rules) {
    for (const std::string& pattern : rule.keys) {
      KeyPatterns one;
      one.Add(pattern);
      if (keys.Find(pattern) != nullptr ||
          std::ranges::any_of(keys.keys(),
                              [&](const StoredKey& key) { return one.Matches(key.name); })) {
        continue;
      }
      findings.push_back(absl::StrCat("--access: the rule for ", Quoted(rule.identity), " has ",
                                      Quoted(pattern), ", which names no key"));
    }
  }
  return findings;
}

}  // namespace stampede
