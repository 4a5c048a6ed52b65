#include "keystore/folder/reloader.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "absl/log/check.h"
#include "absl/log/log.h"
#include "base/file.h"
#include "keystore/folder/key_reader.h"
#include "keystore/folder/purpose_ledger.h"
#include "keystore/folder/scan.h"

namespace stampede {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxLooks = 4;

// Makes `known` equal to `current`, and reports what it lacked.
void ReportNew(std::vector<absl::Status> current, std::vector<absl::Status>& known,
               KeyReload& reload) {
  if (current == known) return;
  std::set<std::string_view> old;
  for (const absl::Status& error : known) old.insert(error.message());
  for (const absl::Status& error : current) {
    if (!old.contains(error.message())) reload.errors.push_back(error);
  }
  known = std::move(current);
}

bool ServesPrimary(const StoredKey& key) {
  const StoredVersion* primary = key.FindVersion(key.primary);
  return primary != nullptr && primary->enabled;
}

}  // namespace

// A round looks at the files, drafts the keys that changed, has the drafts admitted, and applies
// each one or, failing that, only its revocations.
class KeyReloader::State {
 public:
  State(std::vector<fs::path> folders, Admit admit)
      : folders_(std::move(folders)), admit_(std::move(admit)) {}

  KeyReload RunRound(bool patient) {
    ++round_;
    // A folder that changed under us, as in a `..data` swap, may have shown a mix of two states.
    bool consistent = false;
    for (int i = 0; i < kMaxLooks && !consistent; ++i) consistent = Look();
    // The first round has no working key to protect.
    const bool waits = patient || (!consistent && round_ > 1);
    const uint64_t settled = waits ? round_ - 1 : round_;

    std::vector<Draft> drafts = MakeDrafts(settled, /*retry=*/!patient);
    AdmitNewVersions(drafts);
    KeyReload reload;
    ReportNew(scan_.faults, folder_errors_, reload);
    Apply(drafts, settled, reload);

    std::erase_if(entries_, [&](const auto& entry) {
      return entry.second.files.files.empty() && !entry.second.IsPending();
    });
    reload.snapshot = snapshot_;
    reload.keys_in_error = folder_errors_.size();
    for (const auto& [name, entry] : entries_) reload.keys_in_error += !entry.errors.empty();
    return reload;
  }

 private:
  struct Entry {
    explicit Entry(const std::string& name) : reader(name) {}
    bool IsPending() const { return judged_in < reader.changed_in(); }

    KeyFiles files;
    KeyReader reader;
    uint64_t judged_in = 0;  // The last round that applied or refused the files as a whole.
    std::vector<absl::Status> errors;
    std::optional<StoredKey> held_back;  // What the next round's revocations start from.
  };

  struct Draft {
    const std::string* name;
    Entry* entry;
    const StoredKey* serving;
    bool settled = false;          // Otherwise only revocations apply, and nothing is reported.
    std::optional<StoredKey> key;  // Unset if there is none, or it is in error.
    std::vector<absl::Status> errors;
  };

  // False if the listings changed meanwhile.
  bool Look() {
    const std::vector<Listing> listings = ListFolders(folders_);
    if (listings != listings_) Rescan(listings);
    bool changed = false;
    for (auto& [name, entry] : entries_) {
      if (!entry.files.stale) entry.reader.Refresh(entry.files, snapshot_->Find(name), round_);
      changed |= entry.reader.changed_in() == round_;
    }
    const bool failed =
        std::ranges::any_of(listings, [](const Listing& listing) { return !listing.status.ok(); });
    return (!changed && !failed) || ListFolders(folders_) == listings;
  }

  void Rescan(const std::vector<Listing>& listings) {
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
      LOG_IF(WARNING, !known.contains(file))
          << "Ignoring " << Printable(file) << ": its ending is not a key's or a policy's";
    }
    for (auto& [name, entry] : entries_) entry.files = {};
    for (auto& [name, files] : std::exchange(scan_.keys, {})) {
      entries_.try_emplace(name, name).first->second.files = std::move(files);
    }
  }

  std::vector<Draft> MakeDrafts(uint64_t settled, bool retry) {
    std::vector<Draft> drafts;
    for (auto& [name, entry] : entries_) {
      const bool due = entry.IsPending() || (retry && !entry.errors.empty());
      if (!entry.held_back && (entry.files.stale || !due)) continue;
      Draft& draft = drafts.emplace_back(&name, &entry, snapshot_->Find(name));
      draft.settled = !entry.files.stale && entry.reader.changed_in() <= settled;
      if (draft.settled) draft.key = entry.reader.Assemble(draft.errors);
    }
    return drafts;
  }

  void AdmitNewVersions(std::span<Draft> drafts) {
    std::vector<StoredVersion> versions;
    std::vector<Draft*> owners;
    for (Draft& draft : drafts) {
      if (!draft.key) continue;
      for (const StoredVersion& version : draft.key->versions) {
        const StoredVersion* old =
            draft.serving != nullptr ? draft.serving->FindVersion(version.version) : nullptr;
        if (!version.enabled || (old != nullptr && old->enabled && old->key == version.key)) {
          continue;
        }
        versions.push_back(version);
        owners.push_back(&draft);
      }
    }
    if (!admit_ || versions.empty()) return;

    const std::vector<absl::Status> verdicts = admit_(versions);
    CHECK_EQ(verdicts.size(), versions.size());
    for (size_t i = 0; i < versions.size(); ++i) {
      if (verdicts[i].ok()) continue;
      owners[i]->errors.push_back(FileFault(versions[i].file, verdicts[i].message()));
      owners[i]->key.reset();
    }
  }

  // A rotation's files can straddle two looks. So while they are changing, revocations that would
  // take the primary away are held back for one round, in which its successor may arrive.
  static std::optional<StoredKey> Revoked(const Draft& draft, uint64_t settled) {
    Entry& entry = *draft.entry;
    if (const std::optional<StoredKey> held = std::exchange(entry.held_back, std::nullopt)) {
      return entry.reader.Revoke(*held, settled);
    }
    std::optional<StoredKey> key = entry.reader.Revoke(*draft.serving, settled);
    if (draft.settled || !ServesPrimary(*draft.serving) || (key && ServesPrimary(*key))) return key;
    entry.held_back = key.value_or(StoredKey());
    return *draft.serving;
  }

  void Apply(std::span<Draft> drafts, uint64_t settled, KeyReload& reload) {
    std::map<std::string_view, std::optional<StoredKey>> updates;
    for (Draft& draft : drafts) {
      if (absl::Status claim = draft.key ? ledger_.Claim(*draft.key) : absl::OkStatus();
          !claim.ok()) {
        draft.errors.push_back(claim);
        draft.key.reset();
      }
      if (!draft.key && draft.serving != nullptr) {
        draft.key = Revoked(draft, settled);
      } else {
        draft.entry->held_back.reset();
      }
      if (draft.settled) {
        draft.entry->judged_in = round_;
        ReportNew(std::move(draft.errors), draft.entry->errors, reload);
      }
      if (draft.serving == nullptr ? !draft.key : draft.key == *draft.serving) continue;
      AppendChanges(draft.serving, draft.key ? &*draft.key : nullptr, reload.changes);
      updates[*draft.name] = std::move(draft.key);
    }
    if (updates.empty()) return;

    std::vector<StoredKey> keys;
    for (const StoredKey& key : snapshot_->keys()) {
      if (!updates.contains(key.name)) keys.push_back(key);
    }
    for (auto& [name, key] : updates) {
      if (key) keys.push_back(*std::move(key));
    }
    snapshot_ = std::make_shared<const Snapshot>(std::move(keys));
  }

  const std::vector<fs::path> folders_;
  const Admit admit_;
  uint64_t round_ = 0;
  std::vector<Listing> listings_;
  std::vector<Listing> last_read_;  // The same, but a failed one keeps its last entries.
  FolderScan scan_;                 // Of `last_read_`. Its keys have moved to `entries_`.
  std::vector<absl::Status> folder_errors_;
  std::map<std::string, Entry> entries_;  // By name.
  PurposeLedger ledger_;
  std::shared_ptr<const Snapshot> snapshot_ =
      std::make_shared<const Snapshot>(std::vector<StoredKey>());
};

KeyReloader::KeyReloader(std::vector<fs::path> folders, Admit admit)
    : state_(std::make_unique<State>(std::move(folders), std::move(admit))) {}

KeyReloader::~KeyReloader() = default;

KeyReload KeyReloader::Reload() { return state_->RunRound(/*patient=*/false); }

KeyReload KeyReloader::Poll() { return state_->RunRound(/*patient=*/true); }

}  // namespace stampede
