#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <future>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "base/file_watch.h"
#include "base/published.h"
#include "server/auth/grants.h"
#include "server/auth/jwt/issuer.h"
#include "server/auth/rights_changes.h"

namespace stampede {

// What a call shows of its caller.
struct Credentials {
  int authorization_headers = 0;
  std::string_view authorization;  // The first one's value.
  std::string_view certificate;    // In PEM, verified by the handshake. Empty without one.
};

// Decides who a caller is and what it may do, by an access file that reloads.
class AccessControl {
 public:
  struct Options {
    std::filesystem::path file;
    // Whether handshakes verify clients' certificates. If not, a certificate identifies nobody.
    bool has_client_ca = false;
  };

  // An error reads "--access FILE: line N: CAUSE".
  static absl::StatusOr<std::unique_ptr<AccessControl>> Open(Options options);
  ~AccessControl();

  // These two are thread-safe. A verified certificate that no rule names gets empty grants.
  GrantsOrError Authenticate(const Credentials& credentials, absl::Time now) const;
  // The same, or nothing for a JWT that has yet to be verified, which can take a millisecond.
  std::optional<GrantsOrError> AuthenticateAtOnce(const Credentials& credentials,
                                                  absl::Time now) const;

  // Grows once new rules are in force. Thread-safe.
  uint64_t version() const { return version_; }

  // Rereads the file, and says whether new rules are now in force. A bad file leaves the old ones,
  // and is reported once, not at every call. Unless `at_once`, a change waits until the next call
  // has seen it too. A rule that has expired by `now` goes at once. Cheap enough for every second.
  // One thread at a time.
  absl::StatusOr<bool> Reload(bool at_once = true, absl::Time now = absl::Now());
  // Keeps the issuers' keys current, and gives the new faults in reading them. A token stops
  // working at the first call after its key is gone. From Reload's thread, as often.
  std::vector<absl::Status> FollowIssuers(absl::Time now = absl::Now());
  // Since the last call, or else the opening. From Reload's thread.
  std::vector<RightsChange> TakeChanges();
  // Those in force, until the next Reload.
  std::span<const Rule> rules() const;

  // For the audit log: how many rules are in force, and the SHA-256 of their file. Thread-safe.
  std::string Describe() const;

 private:
  struct Generation;

  using Reading = absl::StatusOr<std::shared_ptr<const Generation>>;
  using Issuers = std::vector<std::shared_ptr<jwt::Issuer>>;

  explicit AccessControl(Options options);
  static Reading Read(const FileWatch& watch, const std::filesystem::path& file,
                      const Issuers& known, absl::Time now);
  void Install(const std::shared_ptr<const Generation>& next, absl::Time now);

  const Options options_;
  FileWatch watch_;
  absl::Status last_outcome_;
  std::future<Reading> next_;  // A change is parsed while it settles.
  Published<Generation> current_;
  std::shared_ptr<const Generation> reported_;  // At the last TakeChanges.
  std::atomic<uint64_t> version_ = 0;
};

}  // namespace stampede
