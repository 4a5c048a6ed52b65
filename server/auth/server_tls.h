#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "base/file_watch.h"
#include "base/published.h"
#include "base/tls/tls_files.h"

namespace stampede {

struct TlsFiles {
  std::filesystem::path certificate;  // --tls-cert
  std::filesystem::path key;          // --tls-key
  std::filesystem::path client_ca;    // --tls-client-ca, or empty.
};

// What a handshake needs.
struct TlsMaterial {
  bool operator==(const TlsMaterial&) const = default;

  TlsIdentity identity;
  // Empty without a client CA. With one, a client's certificate is verified but optional.
  std::string client_authorities;
};

// The server's side of TLS. Ports are given only what has been validated here, so no state of the
// files can break a handshake.
class ServerTls {
 public:
  // An error names the flag and the file.
  static absl::StatusOr<std::unique_ptr<ServerTls>> Open(TlsFiles files,
                                                         absl::Time now = absl::Now());

  // Rereads the files, and says whether new handshakes now use something else. Bad files leave the
  // old ones in use, and are reported once, not at every call. Logs a certificate that some
  // clients cannot use. Unless `at_once`, a change waits until the next call has seen it too. Cheap
  // enough for every second. One thread at a time.
  absl::StatusOr<bool> Reload(absl::Time now = absl::Now(), bool at_once = true);

  // These four are thread-safe.
  std::shared_ptr<const TlsMaterial> current() const { return current_.Get(); }
  absl::Time expiry() const { return current()->identity.expiry; }
  // How many reloads have removed a client CA, which open connections may have been verified by.
  uint64_t withdrawals() const { return withdrawals_; }
  // For the audit log: the expiry, and each certificate's SHA-256.
  std::string Describe() const;

 private:
  explicit ServerTls(TlsFiles files) : files_(std::move(files)) {}

  const TlsFiles files_;
  FileWatch certificate_watch_, key_watch_, client_ca_watch_;
  std::optional<absl::Status> last_read_;  // Unset if the files have changed since.
  Published<TlsMaterial> current_;
  std::atomic<uint64_t> withdrawals_ = 0;
};

}  // namespace stampede
