#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/commands.h"
#include "client/files.h"
#include "keystore/folder/next_version.h"
#include "rsa/evp_key.h"
#include "rsa/key_generation.h"
#include "rsa/public_key_encoding.h"

namespace stampede {
namespace {

namespace fs = std::filesystem;

absl::Status Failure(int error, std::string_view verb, const fs::path& path) {
  return absl::ErrnoToStatus(error, absl::StrCat("cannot ", verb, " ", path.native()));
}

absl::Status CreateFolder(const fs::path& folder) {
  const mode_t mask = umask(0077);
  std::error_code error;
  fs::create_directories(folder, error);
  umask(mask);
  return Failure(error.value(), "create", folder);
}

// At once, and keeping the file's mode, its owner and any symbolic link to it.
absl::Status ReplaceFile(const fs::path& path, std::string_view content) {
  std::error_code error;
  const fs::path target = fs::canonical(path, error);
  if (error) return Failure(error.value(), "write", path);
  const fs::path draft = target.parent_path() / absl::StrCat(".stampede-", getpid());
  const absl::Cleanup remover = [&] { unlink(draft.c_str()); };
  if (absl::Status status = PublishNewFile(draft, content); !status.ok()) return status;
  struct stat old = {};
  const bool replaced =
      stat(target.c_str(), &old) == 0 && chown(draft.c_str(), old.st_uid, old.st_gid) == 0 &&
      chmod(draft.c_str(), old.st_mode) == 0 && rename(draft.c_str(), target.c_str()) == 0;
  return replaced ? absl::OkStatus() : Failure(errno, "replace", path);
}

// The policy goes first. Without it a server would take a decryption key for a signing key, or find
// two versions and no primary.
absl::Status Publish(const NextVersion& next, const PrivateKey& key) {
  if (next.new_policy) {
    absl::Status status = next.policy_exists ? ReplaceFile(next.policy_file, *next.new_policy)
                                             : PublishNewFile(next.policy_file, *next.new_policy);
    if (!status.ok()) return status;
  }
  absl::Status status = PublishNewFile(next.file, AsText(ToPem(key, next.pss, next.passphrase)));
  if (!status.ok() && next.new_policy && !next.policy_exists) unlink(next.policy_file.c_str());
  return status;
}

}  // namespace

absl::Status RunKeygen(const KeygenOptions& options) {
  const fs::path folder = options.folder;
  if (absl::Status status = CreateFolder(folder); !status.ok()) return status;
  // Runs take turns, so each sees the last one's version. Where the file system has no such lock,
  // PublishNewFile still overwrites no key.
  const int lock = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (lock < 0) return Failure(errno, "read", folder);
  const absl::Cleanup unlocker = [lock] { close(lock); };
  flock(lock, LOCK_EX);

  const absl::StatusOr<NextVersion> next = PlanNextVersion(folder, options.name, options.purpose);
  if (!next.ok()) return next.status();
  const int usual_bits = next->bits.value_or(KeygenOptions::kDefaultBits);
  const int bits = options.bits.value_or(usual_bits + usual_bits % 2);  // It must be even.
  const auto key = GenerateKey(bits);
  if (!key.ok()) return key.status();
  if (absl::Status status = Publish(*next, **key); !status.ok()) return status;

  std::string report =
      absl::StrFormat("Wrote %s: RSA-%d, purpose %s, kid %s\n", Printable(next->file.native()),
                      bits, PurposeName(next->purpose), KeyId((*key)->public_key()));
  if (next->primary != next->version) {
    absl::StrAppendFormat(
        &report, "The primary is still version %d; to promote this one, set `primary: %d` in %s\n",
        next->primary, next->version, Printable(next->policy_file.native()));
    if (next->purpose != Purpose::kSign) {
      absl::StrAppend(&report, "While several versions are enabled, calls must name a version\n");
    }
  }
  return Print(report);
}

}  // namespace stampede
