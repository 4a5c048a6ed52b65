#include "keystore/folder/scan.h"

#include <dirent.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "keystore/file_name.h"

namespace stampede {
namespace {

namespace fs = std::filesystem;

using Certificates = std::vector<std::pair<std::string, ListedFile>>;  // With their keys' names.

constexpr char kDataLink[] = "..data";

// Every poll runs this, and a directory_iterator would build a path for each entry.
absl::Status ReadNames(const fs::path& folder, std::vector<std::string>& names) {
  const auto fault = [&] {
    const std::error_code error(errno, std::generic_category());
    return FileFault(folder, "cannot read this key folder: " + error.message());
  };
  DIR* const stream = opendir(folder.c_str());
  if (stream == nullptr) return fault();
  const absl::Cleanup closer = [stream] { closedir(stream); };
  while (true) {
    errno = 0;
    const dirent* entry = readdir(stream);  // NOLINT(concurrency-mt-unsafe): the stream is ours.
    if (entry == nullptr) return errno == 0 ? absl::OkStatus() : fault();
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
}

absl::Status List(Listing& listing) {
  const fs::path& folder = listing.folder;
  if (absl::Status status = ReadNames(folder, listing.names); !status.ok()) return status;
  std::error_code error;
  const fs::path target = fs::read_symlink(folder / kDataLink, error);
  if (error) return absl::OkStatus();

  // The kubelet adds and removes these links only after the swap.
  std::erase_if(listing.names, [&](const std::string& name) {
    return fs::read_symlink(folder / name, error) == fs::path(kDataLink) / name;
  });
  listing.data_folder = folder / target;
  absl::Status status = ReadNames(listing.data_folder, listing.data_names);
  std::erase_if(listing.data_names,
                [&](const std::string& name) { return std::ranges::count(listing.names, name); });
  return status;
}

absl::Status Conflict(const std::string& name, const ListedFile& file, const KeyFiles& key) {
  if (key.files.empty()) return absl::OkStatus();
  if (const fs::path folder = key.files[0].path.parent_path(); folder != file.path.parent_path()) {
    return FileFault(file.path, absl::StrCat("key ", name, " also has files in ", Printable(folder),
                                             "; keep them in one folder"));
  }
  const auto other = std::ranges::find(key.files, file.version, &ListedFile::version);
  if (other == key.files.end()) return absl::OkStatus();
  const std::string what =
      file.version == 0 ? "policy" : absl::StrCat("file for version ", file.version);
  return FileFault(file.path, absl::StrCat("a second ", what, ", beside ", Printable(other->path),
                                           "; remove or rename one"));
}

void AddFiles(const Listing& listing, const fs::path& source, std::vector<std::string> names,
              FolderScan& scan, Certificates& certificates) {
  std::ranges::sort(names);  // So that messages do not depend on the file system's order.
  for (const std::string& file_name : names) {
    const fs::path path = listing.folder / file_name;
    const absl::StatusOr<ParsedFileName> name = ParseFileName(file_name);
    if (!name.ok()) {
      scan.faults.push_back(FileFault(path, name.status().message()));
    } else if (name->kind == FileKind::kUnknown) {
      scan.ignored.push_back(path);
    } else if (name->kind == FileKind::kHidden) {
      continue;
    } else if (name->kind == FileKind::kCertificates) {
      certificates.push_back(
          {name->key_name, {path, source / file_name, 0, /*is_certificates=*/true}});
    } else {
      const ListedFile file = {path, source / file_name, name->version};
      KeyFiles& key = scan.keys[name->key_name];
      if (name->kind == FileKind::kVersionedPolicy) {
        key.conflicts.push_back(FileFault(
            path,
            "one policy governs all of a key's versions; name it NAME.yaml, with no version"));
      } else if (absl::Status conflict = Conflict(name->key_name, file, key); !conflict.ok()) {
        key.conflicts.push_back(conflict);
      }
      key.files.push_back(file);
      key.stale |= !listing.status.ok();
    }
  }
}

}  // namespace

std::vector<Listing> ListFolders(std::span<const fs::path> folders) {
  std::vector<Listing> listings;
  for (const fs::path& folder : folders) {
    Listing listing = {.folder = folder};
    const bool repeated = std::ranges::any_of(listings, [&](const Listing& earlier) {
      std::error_code ignored;
      return fs::equivalent(folder, earlier.folder, ignored);
    });
    const absl::Status status =
        repeated ? FileFault(folder, "this key folder is given twice") : List(listing);
    std::error_code error;
    if (!status.ok()) listing = {folder, status, !fs::exists(folder, error) && !error};
    listings.push_back(std::move(listing));
  }
  return listings;
}

bool IsShared(const fs::path& path, const FolderScan& scan) {
  return std::ranges::any_of(scan.keys, [&](const auto& key) {
    return std::ranges::any_of(key.second.files, [&](const ListedFile& file) {
      std::error_code ignored;
      return file.path != path && equivalent(file.path, path, ignored);
    });
  });
}

FolderScan ScanListings(std::span<const Listing> listings) {
  FolderScan scan;
  Certificates certificates;
  for (const Listing& listing : listings) {
    if (!listing.status.ok()) scan.faults.push_back(listing.status);
    AddFiles(listing, listing.folder, listing.names, scan, certificates);
    AddFiles(listing, listing.data_folder, listing.data_names, scan, certificates);
  }
  // Last, since they make no key and conflict with nothing.
  for (const auto& [name, file] : certificates) {
    const auto key = scan.keys.find(name);
    key == scan.keys.end() ? scan.ignored.push_back(file.path) : key->second.files.push_back(file);
  }
  return scan;
}

}  // namespace stampede
