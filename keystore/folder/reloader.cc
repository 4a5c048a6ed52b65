#include "keystore/folder/reloader.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/writers.h"
#include "keystore/file_name.h"
#include "keystore/folder/followed_key.h"
#include "keystore/folder/purpose_ledger.h"
#include "keystore/folder/scan.h"

namespace stampede {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxLooks = 4;

// Appends those of `current` that are not `known`.
void ReportNew(const std::vector<absl::Status>& current, const std::vector<absl::Status>& known,
               std::vector<absl::Status>& report) {
  if (current == known) return;
  std::set<std::string_view> old;
  for (const absl::Status& fault : known) old.insert(fault.message());
  for (const absl::Status& fault : current) {
    if (!old.contains(fault.message())) report.push_back(fault);
  }
}

const StoredKey* OrNull(const std::optional<StoredKey>& key) { return key ? &*key : nullptr; }

}  // namespace

class KeyReloader::State {
 public:
  State(std::vector<fs::path> folders, Admit admit)
      : folders_(std::move(folders)), loader_(std::move(admit)) {}

  KeyReload RunRound(bool at_once, Duration patience) {
    ++round_;
    KeyReload reload;
    // A folder that changed under us, as in a `..data` swap, may have shown a mix of two states.
    bool consistent = false;
    for (int i = 0; i < kMaxLooks && !consistent; ++i) consistent = Look(at_once, reload);
    // The first round has no working key to protect.
    at_once &= consistent || round_ == 1;

    if (!at_once) Apply(round_ - 1, reload);
    for (auto& [name, key] : keys_) key.StartLoad(loader_, round_, /*retry=*/at_once);
    loader_.Await(patience);
    if (at_once) Apply(round_, reload);

    std::erase_if(keys_, [](const auto& entry) { return entry.second.IsOver(); });
    ReportFolders(reload);
    reload.snapshot = snapshot_;
    reload.keys_in_error = folder_errors_.size();
    for (const auto& [name, key] : keys_) reload.keys_in_error += !key.errors().empty();
    return reload;
  }

 private:
  // False if the listings changed meanwhile, and that matters before the next round.
  bool Look(bool at_once, KeyReload& reload) {
    for (const fs::path& folder : folders_) FollowWriters(folder);
    const std::vector<Listing> listings = ListFolders(folders_);
    if (listings != listings_) Rescan(listings, reload);
    bool changed = false;
    for (auto& [name, key] : keys_) changed |= key.Look(round_);
    const bool failed =
        std::ranges::any_of(listings, [](const Listing& listing) { return !listing.status.ok(); });
    return !(failed || (changed && at_once)) || ListFolders(folders_) == listings;
  }

  void Rescan(const std::vector<Listing>& listings, KeyReload& reload) {
    listings_ = listings;
    // A folder that is there but cannot be read has not lost its files.
    last_read_.resize(listings.size());
    for (size_t i = 0; i < listings.size(); ++i) {
      if (listings[i].status.ok() || listings[i].missing) last_read_[i] = listings[i];
      last_read_[i].status = listings[i].status;
    }
    const std::set<fs::path> known(scan_.ignored.begin(), scan_.ignored.end());
    scan_ = ScanListings(last_read_);
    for (const fs::path& file : scan_.ignored) {
      if (known.contains(file)) continue;
      reload.warnings.push_back(FileFault(
          file,
          "ignored, since its ending is not a key's or a policy's, nor is it a key's NAME.crt; "
          "if it holds a key, add that with `stampede import`"));
    }
    for (auto& [name, key] : keys_) key.SetFiles({});
    for (auto& [name, files] : std::exchange(scan_.keys, {})) {
      keys_.try_emplace(name, name).first->second.SetFiles(std::move(files));
    }
  }

  void Apply(uint64_t settled, KeyReload& reload) {
    const auto find_serving = [this](const std::string& name) {
      const auto found = keys_.find(name);
      return found == keys_.end() ? nullptr : OrNull(found->second.serving());
    };
    const auto claim = [&](StoredKey& key) { return ledger_.Claim(key, find_serving); };
    bool changed = false;
    for (auto& [name, key] : keys_) {
      if (!key.IsDue(settled)) continue;
      const std::vector<absl::Status> errors = key.errors(), warnings = key.warnings();
      key.Apply(settled, claim, reload.admissions);
      ReportNew(key.errors(), errors, reload.errors);
      ReportNew(key.warnings(), warnings, reload.warnings);
      const StoredKey* before = snapshot_->Find(name);
      if (before == nullptr ? !key.serving() : key.serving() == *before) continue;
      AppendChanges(before, OrNull(key.serving()), reload.changes);
      changed = true;
    }
    if (!changed) return;

    std::vector<StoredKey> serving;
    for (const auto& [name, key] : keys_) {
      if (key.serving()) serving.push_back(*key.serving());
    }
    snapshot_ = std::make_shared<const Snapshot>(std::move(serving));
  }

  // A policy may come before its key or outlive it. But beside a key that has none, it is more
  // likely to be that key's, misnamed.
  void ReportFolders(KeyReload& reload) {
    std::vector<absl::Status> errors = scan_.faults, warnings;
    const auto bare = std::ranges::find_if(
        keys_, [](const auto& entry) { return entry.second.serves_without_policy(); });
    for (const auto& [name, key] : keys_) {
      if (key.idle_policy().empty()) continue;
      const std::string remedy = absl::StrCat("; add ", KeyFileName(name, 1), ", or remove it");
      if (bare == keys_.end()) {
        warnings.push_back(FileFault(key.idle_policy(), "a policy with no key" + remedy));
      } else {
        errors.push_back(FileFault(key.idle_policy(),
                                   absl::StrCat("a policy with no key, while key ", bare->first,
                                                " has no policy", remedy, " or rename it")));
      }
    }
    ReportNew(errors, std::exchange(folder_errors_, errors), reload.errors);
    ReportNew(warnings, std::exchange(folder_warnings_, warnings), reload.warnings);
  }

  const std::vector<fs::path> folders_;
  uint64_t round_ = 0;
  std::vector<Listing> listings_;
  std::vector<Listing> last_read_;  // The same, but a failed one keeps its last entries.
  FolderScan scan_;                 // Of `last_read_`. Its keys have moved to `keys_`.
  std::vector<absl::Status> folder_errors_, folder_warnings_;
  std::map<std::string, FollowedKey> keys_;  // By name.
  PurposeLedger ledger_;
  std::shared_ptr<const Snapshot> snapshot_ =
      std::make_shared<const Snapshot>(std::vector<StoredKey>());
  Loader loader_;  // Last, to end first.
};

KeyReloader::KeyReloader(std::vector<fs::path> folders, Admit admit)
    : state_(std::make_unique<State>(std::move(folders), std::move(admit))) {}

KeyReloader::~KeyReloader() = default;

KeyReload KeyReloader::Reload(Duration patience) {
  return state_->RunRound(/*at_once=*/true, patience);
}

KeyReload KeyReloader::Poll(Duration patience) {
  return state_->RunRound(/*at_once=*/false, patience);
}

}  // namespace stampede
