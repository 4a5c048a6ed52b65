#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace stampede {

// A folder's entries at one moment.
struct Listing {
  bool operator==(const Listing&) const = default;

  std::filesystem::path folder;
  absl::Status status;             // Names the folder, if it cannot be read.
  bool missing = false;            // The folder does not exist, so its files are gone.
  std::vector<std::string> names;  // In the file system's order.
  // In a Kubernetes Secret: where `..data` points, and the entries there, which are not in `names`.
  // Reading them there keeps a swap from mixing two states.
  std::filesystem::path data_folder;
  std::vector<std::string> data_names;
};

// One listing for each folder, in order.
std::vector<Listing> ListFolders(std::span<const std::filesystem::path> folders);

struct ListedFile {
  bool is_policy() const { return version == 0 && !is_certificates; }

  std::filesystem::path path;    // As its owner knows it.
  std::filesystem::path source;  // Where to read it.
  uint32_t version = 0;          // 0 unless it holds a key.
  bool is_certificates = false;
};

// The files that bear one key's name.
struct KeyFiles {
  std::vector<ListedFile> files;
  // Unless there is one, the keys and the policy share a folder, and their versions differ.
  std::vector<absl::Status> conflicts;
  bool stale = false;  // Some come from a listing whose status is an error.
};

struct FolderScan {
  std::map<std::string, KeyFiles> keys;        // By name.
  std::vector<std::filesystem::path> ignored;  // For their endings, or as certificates of no key.
  std::vector<absl::Status> faults;            // Each names a folder, or a file left out of `keys`.
};

// Sorts the entries by their names alone, and opens none of them.
FolderScan ScanListings(std::span<const Listing> listings);

// Whether another of the scan's files is the same file, as by a link.
bool IsShared(const std::filesystem::path& path, const FolderScan& scan);

}  // namespace stampede
