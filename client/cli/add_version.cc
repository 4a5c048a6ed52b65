#include "client/cli/add_version.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <ranges>
#include <span>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/file.h"
#include "client/cli/draft_file.h"
#include "client/cli/folder_lock.h"
#include "client/cli/to_completion.h"
#include "client/files.h"
#include "keystore/file_name.h"
#include "keystore/folder/key_rules.h"
#include "keystore/folder/unwrapper.h"
#include "rsa/public_key_encoding.h"

namespace stampede {
namespace {

namespace fs = std::filesystem;

absl::Status CreateFolder(const fs::path& folder) {
  const mode_t mask = umask(0077);
  std::error_code error;
  fs::create_directories(folder, error);
  umask(mask);
  return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot create ", folder.native()));
}

absl::Status CheckCallers(const NewVersionOptions& options, const NextVersion& next) {
  const bool ends_version_zero =
      next.policy.purpose != Purpose::kSign && !next.policy.Disables(next.primary) &&
      std::ranges::count(next.earlier, true, &StoredVersion::enabled) == 1;
  if (!ends_version_zero || options.callers_ready) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "with a second version of key ", options.name,
      " enabled, calls that name no version would get VERSION_REQUIRED; once all its callers send "
      "key_version, run this again with --callers-ready"));
}

using KeyFileContents = std::pair<fs::path, SecretBytes>;

// All files are whole before any has a name. The policy goes first, since alone it is harmless.
absl::Status Publish(const NextVersion& next, std::span<const KeyFileContents> files) {
  std::deque<DraftFile> keys;
  for (const auto& [path, contents] : files) {
    if (absl::Status status = keys.emplace_back(path).Write(AsText(contents)); !status.ok())
      return status;
  }
  DraftFile policy(next.policy_file);
  if (next.new_policy) {
    absl::Status status = policy.Write(*next.new_policy);
    if (status.ok()) status = next.policy_exists ? policy.Replace() : policy.Publish();
    if (!status.ok()) return status;
  }
  for (size_t i = 0; i < keys.size(); ++i) {
    absl::Status status = keys[i].Publish();
    if (status.ok()) continue;
    for (const auto& [path, contents] : files.first(i)) unlink(path.c_str());
    if (next.new_policy && !next.policy_exists) unlink(next.policy_file.c_str());
    return status;
  }
  return absl::OkStatus();
}

std::string Report(const fs::path& file, const PrivateKey& key, Purpose purpose,
                   std::string_view suspension) {
  const std::string primes =
      key.primes() > 2 ? absl::StrCat(" with ", key.primes(), " primes") : "";
  std::string report = absl::StrFormat("Wrote %s: RSA-%d%s, purpose %s, kid %s\n", Printable(file),
                                       key.public_key().bits(), primes, PurposeName(purpose),
                                       KeyId(key.public_key()));
  if (!suspension.empty()) absl::StrAppend(&report, "It is suspended, since ", suspension, "\n");
  return report;
}

std::string HowToPromote(const NextVersion& next) {
  if (next.primary == next.version) return "";
  return absl::StrFormat(
      "The primary is still version %d; to promote this one, set `primary: %d` in %s\n",
      next.primary, next.version, Printable(next.policy_file));
}

// Has a new key's policy name `file`, whose passphrase then encrypts the key.
absl::Status Wrap(const fs::path& file, NextVersion& next) {
  if (file.empty()) return absl::OkStatus();
  if (next.policy_exists || !next.earlier.empty()) {
    return absl::FailedPreconditionError(
        "--wrapped-passphrase-file is only for a new key; later versions take the passphrase of "
        "its policy");
  }
  absl::StatusOr<SecretBytes> passphrase = ReadSmallFile(file);
  if (passphrase.ok()) passphrase = Unwrapper::OfProcess().Unwrap(*passphrase);
  if (!passphrase.ok()) return FileFault(file, passphrase.status().message());
  next.passphrase = *std::move(passphrase);
  // One inside the folder moves with it.
  std::error_code ignored;
  const bool is_inside =
      fs::equivalent(fs::absolute(file).parent_path(), next.policy_file.parent_path(), ignored);
  const fs::path named = is_inside ? file.filename() : fs::absolute(file);
  next.new_policy = absl::StrCat(next.new_policy.value_or(""), "wrapped_passphrase_file: '",
                                 absl::StrReplaceAll(named.native(), {{"'", "''"}}), "'\n");
  return absl::OkStatus();
}

// Plans the next version, and runs `add` while no other run changes the folder.
absl::Status WithPlan(const NewVersionOptions& options,
                      absl::FunctionRef<absl::Status(NextVersion&)> add) {
  const fs::path folder = options.folder;
  if (absl::Status status = CreateFolder(folder); !status.ok()) return status;
  return WithFolderLocked(folder, [&] {
    absl::StatusOr<NextVersion> next = PlanNextVersion(folder, options.name, options.purpose);
    if (!next.ok()) return next.status();
    const absl::Status status = Wrap(options.wrapped_passphrase_file, *next);
    return status.ok() ? add(*next) : status;
  });
}

}  // namespace

absl::Status AddVersion(const NewVersionOptions& options,
                        absl::FunctionRef<absl::StatusOr<KeyFile>(const NextVersion&)> make) {
  return WithPlan(options, [&](const NextVersion& next) {
    if (absl::Status status = CheckCallers(options, next); !status.ok()) return status;
    absl::StatusOr<KeyFile> file = make(next);
    if (!file.ok()) return file.status();
    // A new key that signs only by default may yet be given a policy.
    if (options.purpose || next.policy.states_purpose) file->marks.purpose = next.policy.purpose;

    StoredVersion version = {
        .version = next.version, .key = file->key, .file = next.file, .pss = file->pss};
    const auto suspension = FitToPolicy(file->marks, next.policy, version);
    if (!suspension.ok()) return suspension.status();
    const KeyFileContents contents = {next.file, FormatKeyFile(*file, next.passphrase)};
    absl::Status status = RunToCompletion([&] { return Publish(next, {&contents, 1}); });
    if (!status.ok()) return status;
    return Print(Report(next.file, *file->key, next.policy.purpose, *suspension) +
                 HowToPromote(next));
  });
}

absl::Status AddHistory(const NewVersionOptions& options, const KeyHistory& history) {
  return WithPlan(options, [&](NextVersion& next) {
    if (next.version != 1 || next.policy_exists) {
      return absl::AlreadyExistsError(absl::StrCat(
          "key ", options.name,
          " has files already, and these versions must keep their numbers; choose another name"));
    }
    const Purpose purpose = next.policy.purpose;
    next.primary = history.versions.rbegin()->first;
    next.new_policy = absl::StrCat(purpose == Purpose::kSign ? "purpose: sign\n" : "",
                                   next.new_policy.value_or(""), "primary: ", next.primary, "\n");
    if (!history.disabled.empty())
      absl::StrAppend(&*next.new_policy, "disabled: [", absl::StrJoin(history.disabled, ", "),
                      "]\n");
    std::vector<KeyFileContents> files;
    std::string report;
    // The primary first, so that a running server never sees the key without it.
    for (const auto& [version, key] : history.versions | std::views::reverse) {
      if (absl::Status status = CheckOnePurpose(options.folder, key->public_key(), purpose);
          !status.ok())
        return status;
      const fs::path file = fs::path(options.folder) / KeyFileName(options.name, version);
      files.emplace_back(
          file, FormatKeyFile({.key = key, .marks = {.purpose = purpose}}, next.passphrase));
      const bool archived = std::ranges::binary_search(history.disabled, version);
      report += Report(file, *key, purpose, archived ? "Vault had archived it" : "");
    }
    absl::Status status = RunToCompletion([&] { return Publish(next, files); });
    return status.ok() ? Print(report) : status;
  });
}

}  // namespace stampede
